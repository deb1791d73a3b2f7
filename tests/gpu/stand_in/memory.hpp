#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>

namespace stand_in {

using address = std::uintptr_t;

enum class origin { plain, pooled, managed, virtual_memory, imported, pinned, registered };

/// A device's memory has two mappings: one that nobody may touch, at the address that the program
/// has, and one for the streams.
struct allocation {
  address base;
  std::size_t size;
  origin kind;
  std::byte* contents;
  int file = -1;
  std::uint64_t id = 0;

  [[nodiscard]] bool is_on_host() const { return kind >= origin::pinned; }
};

/// Any thread may use it.
class address_space {
 public:
  static address reserve(std::size_t size) {
    return reinterpret_cast<address>(
        ::mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  }

  static int make_file(std::size_t size) {
    const int file = ::memfd_create("device", MFD_CLOEXEC);
    return ::ftruncate(file, static_cast<off_t>(size)) == 0 ? file : -1;
  }

  /// Takes over the file. Without a `base` it finds one, and prefers the last to be freed.
  address map(int file, std::size_t size, origin kind, address base = 0) {
    auto* const contents =
        static_cast<std::byte*>(::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    if (kind == origin::managed || kind == origin::pinned)
      base = reinterpret_cast<address>(contents);
    const std::scoped_lock lock(mutex_);
    if (base == 0) {
      const auto freed = freed_.extract(size);
      base = freed ? freed.mapped() : reserve(size);
    }
    all_[base] = {base, size, kind, contents, file, ++last_id_};
    return base;
  }

  bool add_registered(void* start, std::size_t size) {
    const std::scoped_lock lock(mutex_);
    const auto base = reinterpret_cast<address>(start);
    return all_
        .try_emplace(base, allocation{base, size, origin::registered,
                                      static_cast<std::byte*>(start), -1, ++last_id_})
        .second;
  }

  bool remove(address base) {
    const std::scoped_lock lock(mutex_);
    const auto ended = all_.extract(base);
    if (ended) release(ended.mapped());
    return !ended.empty();
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    for (const auto& [base, each] : all_) release(each);
    all_.clear();
  }

  std::optional<allocation> find(address inside) const {
    const std::scoped_lock lock(mutex_);
    auto found = all_.upper_bound(inside);
    if (found == all_.begin() || inside - (--found)->first >= found->second.size) return {};
    return found->second;
  }

 private:
  void release(const allocation& ended) {
    if (ended.kind == origin::registered) return;
    ::munmap(ended.contents, ended.size);
    ::close(ended.file);
    if (ended.kind == origin::plain || ended.kind == origin::pooled ||
        ended.kind == origin::imported) {
      freed_.emplace(ended.size, ended.base);
    }
  }

  mutable std::mutex mutex_;
  std::map<address, allocation> all_;
  std::multimap<std::size_t, address> freed_;
  std::uint64_t last_id_ = 0;
};

/// Finds the bytes behind a device's addresses, for one piece of work.
class translator {
 public:
  struct illegal_address {};

  explicit translator(const address_space& memory) : memory_(memory) {}

  /// Shortens `bytes` to what lies in one allocation.
  std::byte* at(address wanted, std::size_t& bytes) {
    if (wanted - latest_.base >= latest_.size)
      latest_ = memory_.find(wanted).value_or(allocation{});
    if (latest_.size == 0) throw illegal_address{};
    bytes = std::min(bytes, latest_.base + latest_.size - wanted);
    return latest_.contents + (wanted - latest_.base);
  }

  /// A kernel's access, which is aligned and lies in one allocation.
  std::byte* element(address wanted, std::size_t size) {
    std::size_t bytes = size;
    std::byte* const found = at(wanted, bytes);
    if (bytes != size || wanted % size != 0) throw illegal_address{};
    return found;
  }

 private:
  const address_space& memory_;
  allocation latest_{};
};

}  // namespace stand_in
