#include "base/trace/recorder.hpp"

#include <fcntl.h>
#include <fmt/format.h>  // g++ and clang name the code of `format_to_n` differently in libfmt
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <bit>
#include <filesystem>
#include <forward_list>
#include <fstream>

#include "base/fork.hpp"
#include "base/hash.hpp"
#include "base/old_glibc.hpp"
#include "parley/component/bytes.hpp"
#include "parley/component/finding.hpp"
#include "parley/error.hpp"
#include "parley/trace.hpp"

namespace parley::detail::trace {

/// It and its addresses are never given back, since a thread may still be writing.
struct buffer {
  std::byte* start;
  std::size_t blocks;

  [[nodiscard]] part_header& head() const noexcept {
    return *reinterpret_cast<part_header*>(start);
  }
};

std::atomic<buffer*> current_buffer{nullptr};

namespace {

struct cursor {
  const buffer* in;
  std::byte* next;
  std::size_t room;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local cursor this_cursor{};

std::int64_t nanoseconds_of(auto moment) noexcept {
  return duration(moment.time_since_epoch()).count();
}

[[gnu::noinline]] bool take_block(const buffer& from) noexcept {
  std::atomic_ref taken(from.head().blocks_taken);
  const std::uint64_t number = taken.load(std::memory_order_relaxed) < from.blocks
                                   ? taken.fetch_add(1, std::memory_order_relaxed)
                                   : from.blocks;
  if (number >= from.blocks) {
    this_cursor.room = 0;  // or a short record could follow a dropped one, and hide the gap
    std::atomic_ref(from.head().dropped).fetch_add(1, std::memory_order_relaxed);
    return false;
  }
  std::byte* const block = from.start + number * block_size;
  auto* const head = new (block) block_head{.thread = thread_id()};
  ::prctl(PR_GET_NAME, head->thread_name.data());
  this_cursor = {&from, block + sizeof *head, block_size - sizeof *head};
  return true;
}

void describe_process(part_header& head) {
  head = {.signed_as = signature, .version = format_version, .rank = -1, .blocks_taken = 1};
  head.calendar_ahead =
      nanoseconds_of(std::chrono::system_clock::now()) - nanoseconds_of(clock::now());
  ::gethostname(head.host.data(), head.host.size() - 1);
  std::string kernel = head.host.data();
  std::ifstream{"/proc/sys/kernel/random/boot_id"} >> kernel;
  struct stat time_namespace {};
  ::stat("/proc/self/ns/time", &time_namespace);
  fmt::format_to_n(head.clock.data(), head.clock.size() - 1, "{}/{}", time_namespace.st_ino,
                   kernel);
}

}  // namespace

// The blocks are allocated now: on a full disk, a write to the mapping would be a SIGBUS.
recording::recording(const std::string& folder, std::size_t size) {
  const std::string path = fmt::format("{}/{:016x}{}", folder, random_word(), part_suffix);
  const std::size_t blocks = size / block_size;
  try {
    std::filesystem::create_directories(folder);
    file_ = descriptor(
        checked(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666), "open"));
    if (const int cause = ::posix_fallocate(file_.get(), 0, static_cast<off_t>(size))) {
      throw std::system_error(cause, std::generic_category());
    }
    void* const start =
        ::mmap(nullptr, blocks * block_size, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
    if (start == MAP_FAILED) checked(-1, "mmap");
    ::madvise(start, blocks * block_size, MADV_POPULATE_WRITE);  // takes the page faults now
    static auto* const all = new std::forward_list<buffer>;
    buffer_ = &all->emplace_front(buffer{static_cast<std::byte*>(start), blocks});
  } catch (const std::system_error& cause) {
    ::unlink(path.c_str());
    throw failure({.code = "trace.no_file",
                   .reason = fmt::format("no trace of {} bytes can be made in '{}': {}", size,
                                         folder, cause.code().message()),
                   .remedy = "choose another place for the trace, or lower trace.buffer"});
  }
  describe_process(head());
  run_in_child(&current_buffer, [] { current_buffer = nullptr; });  // the file is the parent's
  current_buffer.store(buffer_, std::memory_order_release);         // shows the header to `add`
}

recording::~recording() {
  current_buffer = nullptr;
  const std::uint64_t used =
      std::min<std::uint64_t>(std::atomic_ref(head().blocks_taken), buffer_->blocks);
  // A late writer finds private memory in the file's place.
  if (::mmap(buffer_->start, buffer_->blocks * block_size, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) != MAP_FAILED) {
    [[maybe_unused]] const int status =
        ::ftruncate(file_.get(), static_cast<off_t>(used * block_size));
  }
}

part_header& recording::head() const noexcept { return buffer_->head(); }

void name_lane(int number, std::uint64_t id) noexcept {
  if (const buffer* const into = current_buffer.load(std::memory_order_acquire)) {
    into->head().lane_ids[static_cast<std::size_t>(number)] = id;
  }
}

record* add(record event, std::string_view text) noexcept {
  const buffer* const into = current_buffer.load(std::memory_order_acquire);
  if (into == nullptr) return nullptr;
  text = text.substr(0, trace_span::longest_name);
  const std::size_t size = record::size_with(text.size());
  if ((this_cursor.in != into || this_cursor.room < size) && !take_block(*into)) return nullptr;

  const kind what = std::exchange(event.what, kind::none);
  event.text_size = static_cast<std::uint16_t>(text.size());
  if (event.time == 0) event.time = nanoseconds_of(clock::now());
  auto* const made = new (this_cursor.next) record(event);
  copy_bytes(this_cursor.next + sizeof event, std::as_bytes(std::span{text}));
  // The kind comes last, so that a crash leaves no half of a record.
  std::atomic_signal_fence(std::memory_order_release);
  made->what = what;
  this_cursor.next += size;
  this_cursor.room -= size;
  return made;
}

void end(record& span) noexcept {
  if (is_on()) span.value = nanoseconds_of(clock::now());
}

void end(record& span, clock::time_point time) noexcept {
  if (is_on()) span.value = nanoseconds_of(time);
}

void record_owner(int lane) noexcept {
  add({.lane = static_cast<std::uint8_t>(lane), .what = kind::owner});
}

std::int64_t record_request(std::string_view from, std::string_view to, std::string_view name) {
  static std::atomic<std::int64_t> requests{0};
  if (!is_on()) return 0;
  const std::int64_t number = ++requests;
  add({.value = number, .what = kind::request}, fmt::format("{}\n{}\n{}", from, to, name));
  return number;
}

void record_reply(std::int64_t request, std::string_view text) noexcept {
  add({.value = request, .what = kind::reply}, text);
}

}  // namespace parley::detail::trace

namespace parley {

namespace {

detail::trace::record* add_users(detail::trace::record event, std::string_view name) {
  if (name.size() > trace_span::longest_name) {
    throw error(errc::invalid_argument,
                fmt::format("a name in a trace has {} bytes, and the limit is {}", name.size(),
                            trace_span::longest_name));
  }
  return detail::trace::is_on() ? detail::trace::add(event, name) : nullptr;
}

}  // namespace

trace_span::trace_span(std::string_view name)
    : record_(add_users({.what = detail::trace::kind::user}, name)) {}

trace_span::~trace_span() {
  if (record_ != nullptr) detail::trace::end(*record_);
}

void trace_mark(std::string_view name) { add_users({.what = detail::trace::kind::mark}, name); }

void trace_value(std::string_view name, double value) {
  add_users({.value = std::bit_cast<std::int64_t>(value), .what = detail::trace::kind::value},
            name);
}

}  // namespace parley
