// Built with MPICH's own header. All modes but `refusals` hold on MPICH too.
#include <numeric>
#include <vector>

#include "programs/mpi_checks.hpp"

namespace {

using namespace mpi_checks;

int class_of(int code) {
  MPI_Error_class(code, &code);
  return code;
}

int attribute(int key) {
  int* value = nullptr;
  int flag = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &flag);
  expect(flag != 0);
  return *value;
}

void constants() {
  int number = 0;
  MPI_Query_thread(&number);
  expect(number == MPI_THREAD_MULTIPLE && attribute(MPI_IO) == MPI_ANY_SOURCE &&
         attribute(MPI_HOST) == MPI_PROC_NULL && attribute(MPI_LASTUSEDCODE) >= MPI_ERR_LASTCODE);

  MPI_Status status{.MPI_ERROR = 77};
  MPI_Recv(nullptr, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &status);
  expect(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG &&
         status.MPI_ERROR == 77);
  MPI_Count large = 0;
  MPI_Status_set_elements_x(&status, MPI_SHORT, 3LL << 32);
  MPI_Status_set_cancelled(&status, 1);
  MPI_Get_elements_x(&status, MPI_BYTE, &large);
  MPI_Test_cancelled(&status, &number);
  expect(large == 6LL << 32 && number == 1);

  MPI_Comm line = MPI_COMM_NULL;
  int lower = 0;
  int upper = 0;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, &lower, 0, &line);
  MPI_Cart_shift(line, 0, 1, &lower, &upper);
  expect((rank == 0 ? lower : upper) == MPI_PROC_NULL);
  MPI_Topo_test(line, &number);
  expect(number == MPI_CART);
  MPI_Comm_compare(line, MPI_COMM_WORLD, &number);
  expect(number == MPI_CONGRUENT);
  MPI_Comm_free(&line);
  expect(line == MPI_COMM_NULL);

  void* buffer = nullptr;
  MPI_Win win = MPI_WIN_NULL;
  int* flavour = nullptr;
  MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &buffer, &win);
  MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &flavour, &number);
  expect(*flavour == MPI_WIN_FLAVOR_ALLOCATE);
  MPI_Win_free(&win);

  MPI_File file = MPI_FILE_NULL;
  constexpr int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
  MPI_File_open(MPI_COMM_WORLD, "data", mode, MPI_INFO_NULL, &file);
  MPI_File_get_amode(MPI_File_f2c(MPI_File_c2f(file)), &number);
  expect(number == mode && MPI_File_close(&file) == MPI_SUCCESS && file == MPI_FILE_NULL);
}

// Longer than the translation keeps on its stack.
void arrays() {
  constexpr int count = 1000;
  std::vector<int> sent(count);
  std::vector<int> received(count);
  std::iota(sent.begin(), sent.end(), 0);
  std::vector<MPI_Request> requests(2 * count + 1, MPI_REQUEST_NULL);
  std::vector<MPI_Status> statuses(requests.size());
  for (int index = 0; index < count; ++index) {
    MPI_Irecv(&received[index], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
              &requests[index]);
    MPI_Isend(&sent[index], 1, MPI_INT, 1 - rank, index, MPI_COMM_WORLD, &requests[count + index]);
  }
  MPI_Waitall(2 * count + 1, requests.data(), statuses.data());
  expect(received == sent && requests == std::vector<MPI_Request>(2 * count + 1, MPI_REQUEST_NULL));
  expect(statuses[count - 1].MPI_TAG == count - 1 && statuses[0].MPI_SOURCE == 1 - rank &&
         statuses.back().MPI_SOURCE == MPI_ANY_SOURCE);

  // In place, the types of the input are not read.
  const int ones[]{1, 1};
  const int places[]{0, sizeof(int)};
  const MPI_Datatype types[]{MPI_INT, MPI_INT};
  int both[]{rank, rank};
  MPI_Alltoallw(MPI_IN_PLACE, nullptr, nullptr, reinterpret_cast<MPI_Datatype*>(8), both, ones,
                places, types, MPI_COMM_WORLD);
  expect(both[0] == 0 && both[1] == 1);
}

void datatypes() {
  // Parley's own value for the default length is 19.
  const int size = 76;
  const int cyclic = MPI_DISTRIBUTE_CYCLIC;
  for (const int length : {19, MPI_DISTRIBUTE_DFLT_DARG}) {
    MPI_Datatype dealt = MPI_DATATYPE_NULL;
    MPI_Type_create_darray(2, 1, 1, &size, &cyclic, &length, &ranks, MPI_ORDER_FORTRAN, MPI_CHAR,
                           &dealt);
    MPI_Aint first = 0;
    MPI_Aint extent = 0;
    MPI_Type_get_true_extent(dealt, &first, &extent);
    expect(first == std::max(length, 1));
    std::vector<int> integers(8);
    MPI_Datatype inner = MPI_DATATYPE_NULL;
    MPI_Type_get_contents(dealt, 8, 0, 1, integers.data(), nullptr, &inner);
    expect(inner == MPI_CHAR &&
           integers == std::vector{2, 1, 1, size, cyclic, length, 2, MPI_ORDER_FORTRAN});
    MPI_Type_free(&dealt);
  }

  int ones[]{1, 1, 1};
  MPI_Aint places[]{-4, 0, 24};
  MPI_Datatype types[]{MPI_LB, MPI_DOUBLE, MPI_UB};
  for (const int skipped : {0, 1}) {
    MPI_Datatype marked = MPI_DATATYPE_NULL;
    MPI_Type_struct(3 - skipped, ones, places + skipped, types + skipped, &marked);
    MPI_Aint lower = 1;
    MPI_Aint upper = 1;
    MPI_Type_lb(marked, &lower);
    MPI_Type_ub(marked, &upper);
    expect(lower == places[skipped] && upper == 24);
    MPI_Type_free(&marked);
  }
}

int seen = 0;

void note_error(MPI_Comm* comm, int* code, ...) { seen = *comm == MPI_COMM_SELF ? *code : -1; }

void errors() {
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  int numbers[2]{};
  expect(class_of(MPI_Send(numbers, 1, MPI_INT, -4, 0, MPI_COMM_WORLD)) == MPI_ERR_RANK);
  expect(class_of(MPI_Recv(numbers, 1, MPI_INT, 0, -2, MPI_COMM_WORLD, MPI_STATUS_IGNORE)) ==
         MPI_ERR_TAG);
  expect(class_of(MPI_Bcast(numbers, 1, MPI_INT, 9, MPI_COMM_WORLD)) == MPI_ERR_ROOT);

  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status;
  MPI_Irecv(numbers, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
  MPI_Send(&numbers, 2, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
  expect(class_of(MPI_Waitall(1, &request, &status)) == MPI_ERR_IN_STATUS &&
         class_of(status.MPI_ERROR) == MPI_ERR_TRUNCATE);

  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(note_error, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
  int own = 0;
  MPI_Add_error_class(&own);
  MPI_Add_error_string(own, "of our own");
  expect(own > MPI_ERR_LASTCODE && says(own, "of our own"));
  for (const int code : {own, MPI_ERR_ARG}) {
    MPI_Comm_call_errhandler(MPI_COMM_SELF, code);
    expect(seen == code);
  }
}

void attributes() {
  static int deletions = 0;
  int key = MPI_KEYVAL_INVALID;
  MPI_Type_create_keyval(
      MPI_TYPE_DUP_FN,
      [](MPI_Datatype /*owner*/, int /*key*/, void* value, void* state) {
        deletions += value == &rank && state == &ranks ? 1 : 100;
        return MPI_SUCCESS;
      },
      &key, &ranks);
  MPI_Datatype copy = MPI_DATATYPE_NULL;
  MPI_Type_set_attr(MPI_INT, key, &rank);
  MPI_Type_dup(MPI_INT, &copy);
  void* value = nullptr;
  int flag = 0;
  MPI_Type_get_attr(copy, key, &value, &flag);
  MPI_Type_free(&copy);
  MPI_Type_delete_attr(MPI_INT, key);
  MPI_Type_free_keyval(&key);
  expect(flag != 0 && value == &rank && deletions == 2 && key == MPI_KEYVAL_INVALID);
}

void binding_for_cxx() {
  MPI::Op sum;
  sum.Init(
      [](const void* in, void* inout, int count, const MPI::Datatype& type) {
        expect(count == 1 && type == MPI::INT);
        *static_cast<int*>(inout) += *static_cast<const int*>(in);
      },
      true);
  int total = rank + 1;
  MPI::COMM_WORLD.Allreduce(MPI::IN_PLACE, &total, 1, MPI::INT, sum);
  sum.Free();
  MPI::COMM_WORLD.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
  try {
    MPI::COMM_WORLD.Send(&total, 1, MPI::INT, 5, 0);
    expect(false);
  } catch (MPI::Exception& thrown) {
    expect(total == 3 && thrown.Get_error_class() == MPI_ERR_RANK);
  }
}

void refusals() {
  int code = MPI_Barrier(0x1234567);
  expect(code == MPI_ERR_COMM && says(code, "comm (0x1234567) is no communicator"));
  code = MPIX_Comm_revoke(MPI_COMM_WORLD);
  expect(code == MPI_ERR_UNSUPPORTED_OPERATION && says(code, "MPIX_Comm_revoke"));

  MPI_Comm children = MPI_COMM_NULL;
  int codes[2]{};
  code = MPI_Comm_spawn("./absent", MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children,
                        codes);
  expect(code == MPI_ERR_SPAWN && codes[1] == MPI_ERR_SPAWN);

  // 1 + 2 as reals of 16 bits.
  std::uint16_t half = rank == 0 ? 0x3c00 : 0x4000;
  MPI_Allreduce(MPI_IN_PLACE, &half, 1, MPIX_C_FLOAT16, MPI_SUM, MPI_COMM_WORLD);
  constexpr MPI_Datatype bfloat16 = 0x4c00024c;  // from MPICH 5 on
  std::uint16_t upper_half = rank == 0 ? 0x3f80 : 0x4000;
  MPI_Allreduce(MPI_IN_PLACE, &upper_half, 1, bfloat16, MPI_SUM, MPI_COMM_WORLD);
  expect(half == 0x4200 && upper_half == 0x4040);
}

}  // namespace

int main(int /*count*/, char** words) {
  return run_mode({{"constants", constants},
                   {"arrays", arrays},
                   {"datatypes", datatypes},
                   {"errors", errors},
                   {"attributes", attributes},
                   {"c++", binding_for_cxx},
                   {"refusals", refusals}},
                  words[1]);
}
