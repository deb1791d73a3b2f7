#include "platform/memory_watch.hpp"

#include <sys/mman.h>
#include <sys/wait.h>

#include <bit>

#include "base/shared_file.hpp"
#include "support/catch.hpp"

namespace parley::detail {
namespace {

struct watched_mapping {
  watched_mapping() {
    if (!memory_watch::sees_ordinary_memory()) test::skip("this kernel refuses a userfaultfd");
    REQUIRE(watch.add(middle));
    watch.take_changes();
  }

  bool has_changed() {
    REQUIRE(watch.is_settled());
    return std::ranges::any_of(watch.take_changes(),
                               [&](address_range each) { return each.overlaps(middle); });
  }

  static void* map(int sharing = MAP_PRIVATE) {
    return ::mmap(nullptr, 4 * size_of_page(), PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1,
                  0);
  }

  std::size_t page = size_of_page();
  void* start = map();
  address_range middle{std::bit_cast<std::uintptr_t>(start) + page,
                       std::bit_cast<std::uintptr_t>(start) + 2 * page};
  memory_watch watch;
};

}  // namespace

TEST_CASE_METHOD(watched_mapping, "a watch hears of each way in which pages go") {
  SECTION("munmap") { CHECK(::munmap(start, 4 * page) == 0); }
  SECTION("madvise") { CHECK(::madvise(start, 4 * page, GENERATE(MADV_DONTNEED, MADV_FREE)) == 0); }
  SECTION("mremap away, which a mapping that was split would refuse") {
    CHECK(::mremap(start, 4 * page, 8 * page, MREMAP_MAYMOVE | MREMAP_FIXED,
                   ::mmap(nullptr, 8 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) !=
          MAP_FAILED);
  }
  SECTION("mremap on top") {
    CHECK(::mremap(map(), 4 * page, 4 * page, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start);
  }
  SECTION("behind more changes than its log holds") {
    ::madvise(start, 2 * page, MADV_DONTNEED);
    for (int count = 0; count < 2000; ++count) memory_watch::note_change({1, 2});
  }
  CHECK(has_changed());
  CHECK_FALSE(has_changed());
}

TEST_CASE_METHOD(watched_mapping, "a watch is not disturbed by writes, neighbours or a child") {
  std::memset(start, 1, 4 * page);
  ::madvise(start, page, MADV_DONTNEED);
  const pid_t child = ::fork();
  if (child == 0) ::_exit(::munmap(start, 4 * page));
  int status = 1;
  ::waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK_FALSE(has_changed());
}

TEST_CASE_METHOD(watched_mapping, "a watch refuses shared memory") {
  const auto shared = std::bit_cast<std::uintptr_t>(map(MAP_SHARED));
  CHECK_FALSE(watch.add({shared, shared + page}));
}

}  // namespace parley::detail
