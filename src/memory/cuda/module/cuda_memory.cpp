// Finds the program's context for an address, a stream or an event.
#include <fmt/format.h>

#include <bit>
#include <list>

#include "config/module.hpp"
#include "memory/cuda/entry.hpp"
#include "memory/cuda/module/context.hpp"

namespace parley::detail::cuda_module {
namespace {

struct pointer_facts {
  explicit pointer_facts(std::uintptr_t address) {
    constexpr std::array<int, 6> wanted{attribute_context,   attribute_memory_type,
                                        attribute_buffer_id, attribute_is_managed,
                                        attribute_device,    attribute_is_exportable};
    std::array<void*, 6> places{&context, &memory_type, &id, &is_managed, &device, &is_exportable};
    driver().pointer_attributes(wanted.size(), wanted.data(), places.data(), address);
  }

  handle context = nullptr;  ///< Null for pooled and virtual memory.
  unsigned memory_type = 0;  ///< Zero if the driver does not know the address.
  std::uint64_t id = 0;
  unsigned is_managed = 0;
  int device = 0;
  unsigned is_exportable = 0;
};

handle current_context() {
  handle current = nullptr;
  driver().current_context(&current);
  return current;
}

/// One that the program has made on that device.
handle programs_context_on(int device) {
  int current_device = -1;
  if (current_context() != nullptr) driver().device_of_context(&current_device);
  if (current_device == device) return current_context();
  unsigned flags = 0;
  int is_active = 0;
  driver().primary_state(device, &flags, &is_active);
  if (is_active == 0) {
    throw error(errc::device_failed, fmt::format("the program has no context on GPU {}", device));
  }
  handle primary = nullptr;
  driver().retain_primary(&primary, device);
  driver().release_primary(device);  // the program holds it
  return primary;
}

/// The program's contexts that Parley has joined. Any thread may use it.
class context_list {
 public:
  context_list(control& plane, duration patience) : stalls(plane, patience, *releases) {}
  context_list(const context_list&) = delete;
  context_list& operator=(const context_list&) = delete;

  // Releasing waits for the program's streams.
  ~context_list() {
    for (const cuda_context& each : contexts_) each.gates().open_all();
    releases->finish();
  }

  // After a reset, a context has its old handle and nothing else.
  cuda_context& join(handle context) {
    const std::scoped_lock lock(mutex_);
    for (cuda_context& each : contexts_) {
      if (each.life().context == context && each.life().is_alive()) return each;
    }
    const context_scope current(context);
    return contexts_.emplace_front(context, releases, stalls);
  }

  cuda_context& join_device(int device) {
    {
      const std::scoped_lock lock(mutex_);
      for (cuda_context& each : contexts_) {
        if (each.device() == device && each.life().is_alive()) return each;
      }
    }
    return join(programs_context_on(device));
  }

  cuda_context& join_stream(handle stream) {
    handle context = nullptr;
    driver().context_of_stream(stream, &context);
    int capture = 0;
    driver().capture_state(stream, &capture);
    if (capture != 0) throw error(errc::device_failed, "the stream is being captured into a graph");
    return join(context);
  }

  const std::shared_ptr<releaser> releases = std::make_shared<releaser>();
  stall_watch stalls;

 private:
  std::mutex mutex_;
  std::list<cuda_context> contexts_;
};

class cuda_memory final : public memory {
 public:
  explicit cuda_memory(std::shared_ptr<context_list> contexts) : contexts_(std::move(contexts)) {}

  location locate(std::uintptr_t address) override {
    const stall_watch::visit watched(contexts_->stalls);
    const pointer_facts facts(address);
    if (facts.memory_type != device_memory_type && facts.is_managed == 0) {
      return {.is_known = facts.memory_type != 0};
    }
    cuda_context& owner = facts.context != nullptr ? contexts_->join(facts.context)
                                                   : contexts_->join_device(facts.device);
    device_allocation found{
        .context = &owner, .id = facts.id, .is_exportable = facts.is_exportable != 0};
    const context_scope current(owner.life().context);
    if (driver().address_range.unchecked(&found.base, &found.size, address) != 0) return {};
    return {true, found};
  }

  [[nodiscard]] bool is_live(const device_allocation& known) noexcept override {
    const stall_watch::visit watched(contexts_->stalls);
    return buffer_id_at(known.base) == known.id;
  }

  std::function<stream_mark()> mark_stream(void* stream) override {
    const stall_watch::visit watched(contexts_->stalls);
    cuda_context& owner = contexts_->join_stream(stream);
    std::uint64_t id = 0;
    driver().id_of_stream(stream, &id);
    return [mark = owner.unrecorded_mark(id), context = owner.life().context, stream] {
      const context_scope current(context);
      driver().record_event(mark.event, stream);
      return mark;
    };
  }

  std::function<stream_mark()> mark_event(void* event) override {
    const stall_watch::visit watched(contexts_->stalls);
    handle context = current_context();
    if (event == nullptr) throw error(errc::device_failed, "the event is null");
    if (context == nullptr) throw error(errc::device_failed, "this thread has no CUDA context");
    const stream_mark mark{&contexts_->join(context), std::bit_cast<std::uintptr_t>(event), event,
                           true};
    return [mark] { return mark; };
  }

  std::function<std::unique_ptr<attachment>()> block(void* stream) override {
    const stall_watch::visit watched(contexts_->stalls);
    const cuda_context& owner = contexts_->join_stream(stream);
    contexts_->stalls.start();
    return [gates = owner.gates().shared_from_this(), context = owner.life().context, stream] {
      const context_scope current(context);
      return gates->close(stream);
    };
  }

 private:
  std::shared_ptr<context_list> contexts_;
};

// A process has one runtime at a time, and the list ends with the last of its lanes.
std::unique_ptr<memory> activate(void* library, control& plane, duration patience) {
  static std::mutex mutex;
  static std::weak_ptr<context_list> current;
  open_driver(library);
  const std::scoped_lock lock(mutex);
  std::shared_ptr<context_list> contexts = current.lock();
  if (!contexts) current = contexts = std::make_shared<context_list>(plane, patience);
  return std::make_unique<cuda_memory>(std::move(contexts));
}

std::string library_version() { return "the program's own"; }

constexpr entry functions{.activate = activate};

}  // namespace

extern "C" const module_exports parley_module{PARLEY_MODULE_VERSION, &functions, library_version};

}  // namespace parley::detail::cuda_module
