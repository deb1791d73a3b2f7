#include "rules.hpp"

#include <fmt/format.h>

namespace parley::mpi::translation::abi {
namespace {

const auto predefined_types = std::to_array<counterparts<MPI_Datatype>>({
    {0x4c000246, other_abis::float16},
    {0x4c00024c, other_abis::bfloat16},
    {0x0c000000, MPI_DATATYPE_NULL},
    {0x4c000101, MPI_CHAR},
    {0x4c000102, MPI_UNSIGNED_CHAR},
    {0x4c000203, MPI_SHORT},
    {0x4c000204, MPI_UNSIGNED_SHORT},
    {0x4c000405, MPI_INT},
    {0x4c000406, MPI_UNSIGNED},
    {0x4c000807, MPI_LONG},
    {0x4c000808, MPI_UNSIGNED_LONG},
    {0x4c000809, MPI_LONG_LONG},
    {0x4c00040a, MPI_FLOAT},
    {0x4c00080b, MPI_DOUBLE},
    {0x4c00100c, MPI_LONG_DOUBLE},
    {0x4c00010d, MPI_BYTE},
    {0x4c00040e, MPI_WCHAR},
    {0x4c00010f, MPI_PACKED},
    {0x4c000816, MPI_2INT},
    {0x4c000118, MPI_SIGNED_CHAR},
    {0x4c000819, MPI_UNSIGNED_LONG_LONG},
    {0x4c00011a, MPI_CHARACTER},
    {0x4c00041b, MPI_INTEGER},
    {0x4c00041c, MPI_REAL},
    {0x4c00041d, MPI_LOGICAL},
    {0x4c00081e, MPI_COMPLEX},
    {0x4c00081f, MPI_DOUBLE_PRECISION},
    {0x4c000820, MPI_2INTEGER},
    {0x4c000821, MPI_2REAL},
    {0x4c001022, MPI_DOUBLE_COMPLEX},
    {0x4c001023, MPI_2DOUBLE_PRECISION},
    {0x4c000226, MPI_REAL2},
    {0x4c000427, MPI_REAL4},
    {0x4c000828, MPI_COMPLEX8},
    {0x4c000829, MPI_REAL8},
    {0x4c00102a, MPI_COMPLEX16},
    {0x4c00102b, MPI_REAL16},
    {0x4c00202c, MPI_COMPLEX32},
    {0x4c00012d, MPI_INTEGER1},
    {0x4c00042e, MPI_COMPLEX4},
    {0x4c00022f, MPI_INTEGER2},
    {0x4c000430, MPI_INTEGER4},
    {0x4c000831, MPI_INTEGER8},
    {0x4c001032, MPI_INTEGER16},
    {0x4c000133, MPI_CXX_BOOL},
    {0x4c000834, MPI_CXX_FLOAT_COMPLEX},
    {0x4c001035, MPI_CXX_DOUBLE_COMPLEX},
    {0x4c002036, MPI_CXX_LONG_DOUBLE_COMPLEX},
    {0x4c000137, MPI_INT8_T},
    {0x4c000238, MPI_INT16_T},
    {0x4c000439, MPI_INT32_T},
    {0x4c00083a, MPI_INT64_T},
    {0x4c00013b, MPI_UINT8_T},
    {0x4c00023c, MPI_UINT16_T},
    {0x4c00043d, MPI_UINT32_T},
    {0x4c00083e, MPI_UINT64_T},
    {0x4c00013f, MPI_C_BOOL},
    {0x4c000840, MPI_C_FLOAT_COMPLEX},
    {0x4c001041, MPI_C_DOUBLE_COMPLEX},
    {0x4c002042, MPI_C_LONG_DOUBLE_COMPLEX},
    {0x4c000843, MPI_AINT},
    {0x4c000844, MPI_OFFSET},
    {0x4c000845, MPI_COUNT},
    {0x4c000147, MPI_LOGICAL1},
    {0x4c000248, MPI_LOGICAL2},
    {0x4c000449, MPI_LOGICAL4},
    {0x4c00084a, MPI_LOGICAL8},
    {0x4c00104b, MPI_LOGICAL16},
    {0x8c000000, MPI_FLOAT_INT},
    {0x8c000001, MPI_DOUBLE_INT},
    {0x8c000002, MPI_LONG_INT},
    {0x8c000003, MPI_SHORT_INT},
    {0x8c000004, MPI_LONG_DOUBLE_INT},
});

using error_classes = constants<
    constant{1, MPI_ERR_BUFFER}, constant{2, MPI_ERR_COUNT}, constant{3, MPI_ERR_TYPE},
    constant{4, MPI_ERR_TAG}, constant{5, MPI_ERR_COMM}, constant{6, MPI_ERR_RANK},
    constant{7, MPI_ERR_ROOT}, constant{8, MPI_ERR_GROUP}, constant{9, MPI_ERR_OP},
    constant{10, MPI_ERR_TOPOLOGY}, constant{11, MPI_ERR_DIMS}, constant{12, MPI_ERR_ARG},
    constant{13, MPI_ERR_UNKNOWN}, constant{14, MPI_ERR_TRUNCATE}, constant{15, MPI_ERR_OTHER},
    constant{16, MPI_ERR_INTERN}, constant{17, MPI_ERR_IN_STATUS}, constant{18, MPI_ERR_PENDING},
    constant{19, MPI_ERR_REQUEST}, constant{20, MPI_ERR_ACCESS}, constant{21, MPI_ERR_AMODE},
    constant{22, MPI_ERR_BAD_FILE}, constant{23, MPI_ERR_CONVERSION},
    constant{24, MPI_ERR_DUP_DATAREP}, constant{25, MPI_ERR_FILE_EXISTS},
    constant{26, MPI_ERR_FILE_IN_USE}, constant{27, MPI_ERR_FILE}, constant{28, MPI_ERR_INFO},
    constant{29, MPI_ERR_INFO_KEY}, constant{30, MPI_ERR_INFO_VALUE},
    constant{31, MPI_ERR_INFO_NOKEY}, constant{32, MPI_ERR_IO}, constant{33, MPI_ERR_NAME},
    constant{34, MPI_ERR_NO_MEM}, constant{35, MPI_ERR_NOT_SAME}, constant{36, MPI_ERR_NO_SPACE},
    constant{37, MPI_ERR_NO_SUCH_FILE}, constant{38, MPI_ERR_PORT}, constant{39, MPI_ERR_QUOTA},
    constant{40, MPI_ERR_READ_ONLY}, constant{41, MPI_ERR_SERVICE}, constant{42, MPI_ERR_SPAWN},
    constant{43, MPI_ERR_UNSUPPORTED_DATAREP}, constant{44, MPI_ERR_UNSUPPORTED_OPERATION},
    constant{45, MPI_ERR_WIN}, constant{46, MPI_ERR_BASE}, constant{47, MPI_ERR_LOCKTYPE},
    constant{48, MPI_ERR_KEYVAL}, constant{49, MPI_ERR_RMA_CONFLICT},
    constant{50, MPI_ERR_RMA_SYNC}, constant{51, MPI_ERR_SIZE}, constant{52, MPI_ERR_DISP},
    constant{53, MPI_ERR_ASSERT}, constant{55, MPI_ERR_RMA_RANGE}, constant{56, MPI_ERR_RMA_ATTACH},
    constant{57, MPI_ERR_RMA_SHARED}, constant{58, MPI_ERR_RMA_FLAVOR},
    constant{59, MPI_T_ERR_MEMORY}, constant{60, MPI_T_ERR_NOT_INITIALIZED},
    constant{61, MPI_T_ERR_CANNOT_INIT}, constant{62, MPI_T_ERR_INVALID_INDEX},
    constant{63, MPI_T_ERR_INVALID_ITEM}, constant{64, MPI_T_ERR_INVALID_HANDLE},
    constant{65, MPI_T_ERR_OUT_OF_HANDLES}, constant{66, MPI_T_ERR_OUT_OF_SESSIONS},
    constant{67, MPI_T_ERR_INVALID_SESSION}, constant{68, MPI_T_ERR_CVAR_SET_NOT_NOW},
    constant{69, MPI_T_ERR_CVAR_SET_NEVER}, constant{70, MPI_T_ERR_PVAR_NO_STARTSTOP},
    constant{71, MPI_T_ERR_PVAR_NO_WRITE}, constant{72, MPI_T_ERR_PVAR_NO_ATOMIC},
    constant{73, MPI_T_ERR_INVALID_NAME}, constant{74, MPI_T_ERR_INVALID},
    constant{75, MPI_ERR_SESSION}, constant{76, MPI_ERR_PROC_ABORTED},
    constant{77, MPI_ERR_VALUE_TOO_LARGE}, constant{78, MPI_T_ERR_NOT_SUPPORTED},
    constant{79, MPI_T_ERR_NOT_ACCESSIBLE}, constant{80, MPI_ERR_ERRHANDLER},
    constant{81, MPI_ERR_ABI}>;

constexpr int last_code = 0x3fffffff;

/// Sets apart a code that the program has made up, if it has a meaning for Parley.
constexpr int made_up = 0x40000000;

}  // namespace

const std::array<counterparts<MPI_Datatype>, 256> datatype::by_foreign = [] {
  std::array<counterparts<MPI_Datatype>, 256> all{};
  for (const auto& each : predefined_types) all.at(place_of(each.foreign)) = each;
  return all;
}();

const std::array<int, 256> datatype::by_native = [] {
  std::array<int, 256> all{};
  for (const auto& each : predefined_types)
    all.at(bits_of(each.native) - bits_of(MPI_DATATYPE_NULL)) = static_cast<int>(each.foreign);
  return all;
}();

MPI_Errhandler errhandler::throwing() noexcept {
  static MPI_Errhandler made = [] {
    MPI_Errhandler handler = MPI_ERRORS_RETURN;
    other_abis::create_handler(
        "MPI_Init", std::nullopt, [](void*, int*) {}, &handler);
    return handler;
  }();
  return made;
}

int error_code::failure_inward(int code) noexcept {
  if (code >= last_code) return code - last_code + MPI_ERR_LASTCODE;
  const int known = error_classes::inward(code);
  return known == no_value || code >= MPI_ERR_LASTCODE ? code | made_up : known;
}

int error_code::failure_outward(int code) noexcept {
  if (code >= made_up) return code - made_up;
  return code >= MPI_ERR_LASTCODE ? code - MPI_ERR_LASTCODE + last_code
                                  : error_classes::outward(code);
}

std::string show_handle(const void* handle) {
  constexpr std::uintptr_t first_made = 4096;
  if (bits_of(handle) < first_made) return "a predefined handle";
  const auto number = static_cast<unsigned>(comm::made_outward(handle));
  // The second is MPICH's MPI_COMM_WORLD, if the standard ABI's library has come first and got it.
  const bool is_mixed = number == bits_of(MPI_COMM_WORLD) ||
                        static_cast<std::uint32_t>(bits_of(handle)) == 0x44000000;
  return is_mixed ? other_abis::mixed_abis : fmt::format("{:#x}", number);
}

}  // namespace parley::mpi::translation::abi
