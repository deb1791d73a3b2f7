#pragma once

#include <array>
#include <string>

#include "mpi/bindings/other_abis.hpp"
#include "mpi/translation/conversions.hpp"

// MPICH's ABI, that of `libmpi.so.12`. Its `MPI_Aint`, `MPI_Count`, `MPI_Offset`, `MPI_UNDEFINED`
// and `MPI_BOTTOM` are Parley's, and its strings have room for all that Parley writes.
namespace parley::mpi::translation::abi {

inline constexpr const char* name = "MPICH's ABI";

std::string show_handle(const void* handle);

/// No predefined handle has both of the highest bits.
inline constexpr unsigned made_mark = 0xc0000000;

template <class Rule, class Native>
using mpich_handle = integer_handle<Rule, Native, made_mark>;

struct comm : mpich_handle<comm, MPI_Comm> {
  static auto predefined() noexcept {
    return std::to_array<counterparts<native>>(
        {{0x44000000, MPI_COMM_WORLD}, {0x44000001, MPI_COMM_SELF}, {0x04000000, MPI_COMM_NULL}});
  }
};

struct group : mpich_handle<group, MPI_Group> {
  static auto predefined() noexcept {
    return std::to_array<counterparts<native>>(
        {{0x08000000, MPI_GROUP_NULL}, {0x48000000, MPI_GROUP_EMPTY}});
  }
};

struct info : mpich_handle<info, MPI_Info> {
  static auto predefined() noexcept {
    return std::to_array<counterparts<native>>(
        {{0x1c000000, MPI_INFO_NULL}, {0x5c000001, MPI_INFO_ENV}});
  }
};

struct message : mpich_handle<message, MPI_Message> {
  static auto predefined() noexcept {
    return std::to_array<counterparts<native>>(
        {{0x2c000000, MPI_MESSAGE_NULL}, {0x6c000000, MPI_MESSAGE_NO_PROC}});
  }
};

/// Without a branch, so that the loops over arrays use vector instructions.
struct request {
  using foreign = int;
  using native = MPI_Request;
  static constexpr unsigned null = 0x2c000000;

  static MPI_Request inward(int handle) noexcept {
    const auto bits = static_cast<unsigned>(handle);
    const unsigned is_null = bits == null ? ~0U : 0U;
    return reinterpret_cast<MPI_Request>(
        std::uintptr_t{(bits ^ made_mark) & ~is_null} << 12U |
        (is_null & static_cast<unsigned>(bits_of(MPI_REQUEST_NULL))));
  }

  static int outward(MPI_Request handle) noexcept {
    const auto number = static_cast<unsigned>(bits_of(handle) >> 12U);
    return static_cast<int>(number == 0 ? null : number ^ made_mark);
  }
};

struct session : mpich_handle<session, MPI_Session> {
  static auto predefined() noexcept {
    return std::to_array<counterparts<native>>({{0x38000000, MPI_SESSION_NULL}});
  }
};

struct win : mpich_handle<win, MPI_Win> {
  static auto predefined() noexcept {
    return std::to_array<counterparts<native>>({{0x20000000, MPI_WIN_NULL}});
  }
};

struct op : mpich_handle<op, MPI_Op> {
  static auto predefined() noexcept {
    return std::to_array<counterparts<native>>({{0x58000003, MPI_SUM},
                                                {0x58000002, MPI_MIN},
                                                {0x58000001, MPI_MAX},
                                                {0x58000004, MPI_PROD},
                                                {0x58000006, MPI_BAND},
                                                {0x58000008, MPI_BOR},
                                                {0x5800000a, MPI_BXOR},
                                                {0x58000005, MPI_LAND},
                                                {0x58000007, MPI_LOR},
                                                {0x58000009, MPI_LXOR},
                                                {0x5800000b, MPI_MINLOC},
                                                {0x5800000c, MPI_MAXLOC},
                                                {0x5800000d, MPI_REPLACE},
                                                {0x5800000e, MPI_NO_OP},
                                                {0x18000000, MPI_OP_NULL}});
  }
};

struct errhandler : mpich_handle<errhandler, MPI_Errhandler> {
  /// The C++ binding throws if it finds this one. It does nothing itself.
  static MPI_Errhandler throwing() noexcept;

  static auto predefined() noexcept {
    return std::to_array<counterparts<native>>({{0x14000000, MPI_ERRHANDLER_NULL},
                                                {0x54000000, MPI_ERRORS_ARE_FATAL},
                                                {0x54000003, MPI_ERRORS_ABORT},
                                                {0x54000001, MPI_ERRORS_RETURN},
                                                {0x54000002, throwing()}});
  }
};

struct datatype : mpich_handle<datatype, MPI_Datatype> {
  /// The pairs differ from the other types in their highest bit, and all in their lowest seven.
  static unsigned place_of(unsigned bits) noexcept {
    return (bits & 0x7fU) | (bits >> 24U & 0x80U);
  }

  [[gnu::always_inline]] static MPI_Datatype inward(int handle) noexcept {
    const auto bits = static_cast<unsigned>(handle);
    const counterparts<native>& found = by_foreign[place_of(bits)];
    if (found.foreign == bits) [[likely]]
      return found.native;
    return made_inward(handle);
  }

  static int outward(MPI_Datatype handle) noexcept {
    const std::uintptr_t place = bits_of(handle) - bits_of(MPI_DATATYPE_NULL);
    return place < by_native.size() ? by_native[place] : made_outward(handle);
  }

  // The markers of bounds, which MPI 3 removed.
  static constexpr int lower_bound = 0x4c000010;
  static constexpr int upper_bound = 0x4c000011;

 private:
  [[gnu::visibility("hidden")]] static const std::array<counterparts<native>, 256> by_foreign;
  [[gnu::visibility("hidden")]] static const std::array<int, 256> by_native;
};

/// A pointer in C. It holds the number that Fortran has.
struct file {
  using foreign = std::intptr_t;
  using native = MPI_File;

  static MPI_File inward(foreign handle) noexcept {
    return handle == 0 ? MPI_FILE_NULL : reinterpret_cast<MPI_File>(handle << 12U);
  }
  static foreign outward(MPI_File handle) noexcept {
    return static_cast<foreign>(bits_of(handle) >> 12U);
  }
};

struct status {
  static bool is_ignored(const status* given) noexcept { return bits_of(given) <= 1; }

  [[nodiscard]] MPI_Count bytes() const noexcept {
    return MPI_Count{high_bytes_and_cancelled >> 1U} << 32U | low_bytes;
  }
  [[nodiscard]] bool is_cancelled() const noexcept { return (high_bytes_and_cancelled & 1U) != 0; }

  void set(MPI_Count size, bool cancelled) noexcept {
    low_bytes = static_cast<unsigned>(size);
    high_bytes_and_cancelled = static_cast<unsigned>(size >> 32U) << 1U | (cancelled ? 1U : 0U);
  }

  unsigned low_bytes;
  unsigned high_bytes_and_cancelled;
  int MPI_SOURCE;
  int MPI_TAG;
  int MPI_ERROR;
};

/// `MPI_IN_PLACE` is -1 and `MPI_BUFFER_AUTOMATIC` -2, where Parley has 1 and 2.
struct buffer {
  using foreign = const void*;
  using native = const void*;

  [[gnu::always_inline]] static const void* inward(const void* address) noexcept {
    if (bits_of(address) < std::uintptr_t{0} - 2) [[likely]]
      return address;
    return reinterpret_cast<const void*>(-bits_of(address));
  }
  static const void* outward(const void* address) noexcept {
    return bits_of(address) <= 2 ? reinterpret_cast<const void*>(-bits_of(address)) : address;
  }
};

/// Codes that the program adds follow each ABI's `MPI_ERR_LASTCODE`. Those that it makes up come
/// back as they were.
struct error_code {
  using foreign = int;
  using native = int;

  static int inward(int code) noexcept { return code == MPI_SUCCESS ? code : failure_inward(code); }
  [[gnu::always_inline]] static int outward(int code) noexcept {
    return code == MPI_SUCCESS ? code : failure_outward(code);
  }

 private:
  [[gnu::cold]] static int failure_inward(int code) noexcept;
  [[gnu::cold]] static int failure_outward(int code) noexcept;
};

/// Fortran's number for a predefined key is one more than C's.
struct key
    : constants<constant{0x24000000, MPI_KEYVAL_INVALID}, constant{0x64400001, MPI_TAG_UB},
                constant{0x64400003, MPI_HOST}, constant{0x64400005, MPI_IO},
                constant{0x64400007, MPI_WTIME_IS_GLOBAL}, constant{0x64400009, MPI_UNIVERSE_SIZE},
                constant{0x6440000b, MPI_LASTUSEDCODE}, constant{0x6440000d, MPI_APPNUM},
                constant{0x66000001, MPI_WIN_BASE}, constant{0x66000003, MPI_WIN_SIZE},
                constant{0x66000005, MPI_WIN_DISP_UNIT},
                constant{0x66000007, MPI_WIN_CREATE_FLAVOR}, constant{0x66000009, MPI_WIN_MODEL}> {
  static int inward(int number) noexcept {
    return constants_among::inward(number > 0x64400000 ? (number - 1) | 1 : number);
  }
};

using rank = negative_constants<constant{-1, MPI_PROC_NULL}, constant{-2, MPI_ANY_SOURCE},
                                constant{-3, MPI_ROOT}>;
using tag = negative_constants<constant{-1, MPI_ANY_TAG}>;
using thread_level =
    constants<constant{0, MPI_THREAD_SINGLE}, constant{1, MPI_THREAD_FUNNELED},
              constant{2, MPI_THREAD_SERIALIZED}, constant{3, MPI_THREAD_MULTIPLE}>;
using comparison = constants<constant{0, MPI_IDENT}, constant{1, MPI_CONGRUENT},
                             constant{2, MPI_SIMILAR}, constant{3, MPI_UNEQUAL}>;
using topology =
    constants<constant{1, MPI_GRAPH}, constant{2, MPI_CART}, constant{3, MPI_DIST_GRAPH}>;
using split_type =
    constants<constant{1, MPI_COMM_TYPE_SHARED}, constant{2, MPI_COMM_TYPE_HW_GUIDED},
              constant{3, MPI_COMM_TYPE_HW_UNGUIDED}, constant{4, MPI_COMM_TYPE_RESOURCE_GUIDED}>;
using order = constants<constant{56, MPI_ORDER_C}, constant{57, MPI_ORDER_FORTRAN}>;
using type_class = constants<constant{1, MPI_TYPECLASS_REAL}, constant{2, MPI_TYPECLASS_INTEGER},
                             constant{3, MPI_TYPECLASS_COMPLEX}>;
using combiner =
    constants<constant{1, MPI_COMBINER_NAMED}, constant{2, MPI_COMBINER_DUP},
              constant{3, MPI_COMBINER_CONTIGUOUS}, constant{4, MPI_COMBINER_VECTOR},
              constant{6, MPI_COMBINER_HVECTOR}, constant{7, MPI_COMBINER_INDEXED},
              constant{9, MPI_COMBINER_HINDEXED}, constant{10, MPI_COMBINER_INDEXED_BLOCK},
              constant{19, MPI_COMBINER_HINDEXED_BLOCK}, constant{12, MPI_COMBINER_STRUCT},
              constant{13, MPI_COMBINER_SUBARRAY}, constant{14, MPI_COMBINER_DARRAY},
              constant{15, MPI_COMBINER_F90_REAL}, constant{16, MPI_COMBINER_F90_COMPLEX},
              constant{17, MPI_COMBINER_F90_INTEGER}, constant{18, MPI_COMBINER_RESIZED},
              constant{20, MPI_COMBINER_VALUE_INDEX}>;
using distribution =
    constants<constant{121, MPI_DISTRIBUTE_BLOCK}, constant{122, MPI_DISTRIBUTE_CYCLIC},
              constant{123, MPI_DISTRIBUTE_NONE}>;
using lock_type = constants<constant{234, MPI_LOCK_EXCLUSIVE}, constant{235, MPI_LOCK_SHARED}>;
using window_flavour =
    constants<constant{1, MPI_WIN_FLAVOR_CREATE}, constant{2, MPI_WIN_FLAVOR_ALLOCATE},
              constant{3, MPI_WIN_FLAVOR_DYNAMIC}, constant{4, MPI_WIN_FLAVOR_SHARED}>;
using window_model = constants<constant{1, MPI_WIN_SEPARATE}, constant{2, MPI_WIN_UNIFIED}>;
using seek_origin = constants<constant{600, MPI_SEEK_SET}, constant{602, MPI_SEEK_CUR},
                              constant{604, MPI_SEEK_END}>;
using block_length =
    constants<constant{-49767, MPI_DISTRIBUTE_DFLT_DARG}, constant{19, other_abis::block_of_19}>;
using view_displacement =
    constants_among<MPI_Offset, constant{-54278278, MPI_DISPLACEMENT_CURRENT}>;
using assertion = flags<constant{1024, MPI_MODE_NOCHECK}, constant{2048, MPI_MODE_NOSTORE},
                        constant{4096, MPI_MODE_NOPUT}, constant{8192, MPI_MODE_NOPRECEDE},
                        constant{16384, MPI_MODE_NOSUCCEED}>;
using access_mode =
    flags<constant{1, MPI_MODE_CREATE}, constant{2, MPI_MODE_RDONLY}, constant{4, MPI_MODE_WRONLY},
          constant{8, MPI_MODE_RDWR}, constant{16, MPI_MODE_DELETE_ON_CLOSE},
          constant{32, MPI_MODE_UNIQUE_OPEN}, constant{64, MPI_MODE_EXCL},
          constant{128, MPI_MODE_APPEND}, constant{256, MPI_MODE_SEQUENTIAL}>;

using verbosity =
    constants<constant{221, MPI_T_VERBOSITY_USER_BASIC}, constant{222, MPI_T_VERBOSITY_USER_DETAIL},
              constant{223, MPI_T_VERBOSITY_USER_ALL}, constant{224, MPI_T_VERBOSITY_TUNER_BASIC},
              constant{225, MPI_T_VERBOSITY_TUNER_DETAIL}, constant{226, MPI_T_VERBOSITY_TUNER_ALL},
              constant{227, MPI_T_VERBOSITY_MPIDEV_BASIC},
              constant{228, MPI_T_VERBOSITY_MPIDEV_DETAIL},
              constant{229, MPI_T_VERBOSITY_MPIDEV_ALL}>;
using binding = shifted<9700, MPI_T_BIND_NO_OBJECT>;
using scope = shifted<60438, MPI_T_SCOPE_CONSTANT>;
using variable_class = shifted<240, MPI_T_PVAR_CLASS_STATE>;

}  // namespace parley::mpi::translation::abi
