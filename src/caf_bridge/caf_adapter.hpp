#pragma once

#include <array>
#include <caf/actor_proxy.hpp>
#include <caf/actor_registry.hpp>
#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/binary_deserializer.hpp>
#include <caf/binary_serializer.hpp>
#include <caf/config.hpp>
#include <caf/mailbox_element.hpp>
#include <caf/proxy_registry.hpp>
#include <caf/resumable.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#if CAF_MAJOR_VERSION >= 1
#include <caf/actor_system_module.hpp>
#include <caf/detail/actor_system_access.hpp>
#include <caf/detail/meta_object.hpp>
#include <caf/scheduler.hpp>
#else
#include <caf/scheduler/abstract_coordinator.hpp>
#include <caf/scoped_execution_unit.hpp>
#endif

// All that the bridge needs to know of the difference between CAF 0.17 and 1.x.
namespace parley::detail::bridged {

using host_id = std::array<std::uint8_t, 20>;

#if CAF_MAJOR_VERSION >= 1

using worker = caf::scheduler;
using module_base = caf::actor_system_module;
using buffer = caf::byte_buffer;

/// A job that its owner keeps alive.
struct job : caf::resumable {
  void ref_resumable() const noexcept override {}
  void deref_resumable() const noexcept override {}
};

inline void schedule(caf::actor_system& system, job& due) { system.scheduler().schedule(&due); }

struct proxy_base : caf::actor_proxy {
  using actor_proxy::actor_proxy;
  virtual void take(caf::mailbox_element& sent) = 0;

  bool enqueue(caf::mailbox_element_ptr sent, worker* /*unit*/) final {
    take(*sent);
    return true;
  }
  [[nodiscard]] const char* name() const final { return "parley.proxy"; }
  void force_close_mailbox() final {}
};

inline void unlink(const caf::strong_actor_ptr& one, const caf::strong_actor_ptr& other) {
  one->get()->unlink_from(other);
}

inline void set_node(caf::actor_system& system, caf::node_id node) {
  caf::detail::actor_system_access(system).node(std::move(node));
}

/// Zero unless the node is of that host.
inline std::uint32_t process_on(const host_id& host, const caf::node_id& node) {
  const auto* const numbers = node ? std::get_if<caf::hashed_node_id>(&node->content) : nullptr;
  return numbers != nullptr && numbers->host == host ? numbers->process_id : 0;
}

inline caf::strong_actor_ptr spawn_server(caf::actor_system& system) {
  return system.registry().get(std::string("SpawnServ"));
}
inline std::string render(caf::actor_system& /*system*/, const caf::error& cause) {
  return to_string(cause);
}

/// Messages carry their types' numbers, on which all ranks must therefore agree.
inline std::string table_of_types() {
  std::string table;
  for (const auto& each : caf::detail::global_meta_objects())
    table.append(each.type_name).push_back(',');
  return table;
}

inline constexpr const char* remedy_for_types = "give its types a type ID and an inspect function";

/// Writes and reads what travels. Handles in it become proxies.
class codec {
 public:
  codec(caf::actor_system& system, caf::proxy_registry& proxies)
      : system_(system), proxies_(proxies) {}

  template <class Value>
  caf::error write(buffer& out, const Value& value) {
    caf::binary_serializer sink(system_, out);
    return sink.apply(value) ? caf::error() : failure_of(sink);
  }

  template <class Value>
  caf::error read(std::span<const std::byte> bytes, Value& value) {
    caf::proxy_registry* const outer = caf::proxy_registry::current();
    caf::proxy_registry::current(&proxies_);
    caf::binary_deserializer source(system_, bytes.data(), bytes.size());
    const bool is_read = source.apply(value);
    caf::proxy_registry::current(outer);
    return is_read ? caf::error() : failure_of(source);
  }

  caf::error write_mail(buffer& out, caf::mailbox_element& sent) {
    return write(out, sent.payload);
  }

  caf::error read_mail(std::span<const std::byte> bytes, caf::strong_actor_ptr sender,
                       caf::message_id id, caf::mailbox_element_ptr& made) {
    made = caf::make_mailbox_element(std::move(sender), id, caf::message());
    return read(bytes, made->payload);
  }

 private:
  static caf::error failure_of(auto& inspector) {
    return inspector.get_error() ? inspector.get_error() : caf::error(caf::sec::runtime_error);
  }

  caf::actor_system& system_;
  caf::proxy_registry& proxies_;
};

inline caf::mailbox_element_ptr mail_of(caf::strong_actor_ptr sender, caf::message_id id,
                                        caf::error cause) {
  return caf::make_mailbox_element(std::move(sender), id, caf::make_message(std::move(cause)));
}

/// CAF asks `Module` for its `make`.
template <class Module>
void load_module(caf::actor_system_config& config) {
  struct loader : Module {
    static void check_abi_compatibility(caf::version::abi_token /*unused*/) {}
    static void add_module_options(caf::actor_system_config& /*config*/) {}
  };
  config.load<loader>();
}

#else

using worker = caf::execution_unit;
using module_base = caf::actor_system::module;
using buffer = std::vector<char>;

struct job : caf::resumable {
  void intrusive_ptr_add_ref_impl() override {}
  void intrusive_ptr_release_impl() override {}
};

inline void schedule(caf::actor_system& system, job& due) { system.scheduler().enqueue(&due); }

struct proxy_base : caf::actor_proxy {
  using actor_proxy::actor_proxy;
  virtual void take(caf::mailbox_element& sent) = 0;

  void enqueue(caf::mailbox_element_ptr sent, worker* /*unit*/) final { take(*sent); }
};

inline void unlink(const caf::strong_actor_ptr& one, const caf::strong_actor_ptr& other) {
  one->get()->remove_link(other->get());
}

// There is no setter.
inline void set_node(caf::actor_system& system, caf::node_id node) {
  const_cast<caf::node_id&>(system.node()) = std::move(node);
}

inline std::uint32_t process_on(const host_id& host, const caf::node_id& node) {
  using numbered = caf::node_id::default_data;
  if (!node || node->implementation_id() != numbered::class_id) return 0;
  const auto& numbers = static_cast<const numbered&>(*node);
  return numbers.host_id() == host ? numbers.process_id() : 0;
}

inline caf::strong_actor_ptr spawn_server(caf::actor_system& system) {
  return system.registry().get(caf::atom("SpawnServ"));
}
inline std::string render(caf::actor_system& system, const caf::error& cause) {
  return system.render(cause);
}

// Messages carry their types' names.
inline std::string table_of_types() { return {}; }

inline constexpr const char* remedy_for_types = "give its types to add_message_type on every rank";

class codec {
 public:
  codec(caf::actor_system& system, caf::proxy_registry& proxies) : unit_(&system) {
    unit_.proxy_registry_ptr(&proxies);
  }

  template <class Value>
  caf::error write(buffer& out, const Value& value) {
    return caf::binary_serializer(&unit_, out)(const_cast<Value&>(value));
  }

  template <class Value>
  caf::error read(std::span<const std::byte> bytes, Value& value) {
    return source_of(bytes)(value);
  }

  // A composed actor's further stages come first.
  caf::error write_mail(buffer& out, caf::mailbox_element& sent) {
    caf::binary_serializer sink(&unit_, out);
    caf::error failed = sink(sent.stages);
    return failed ? failed : caf::message::save(sink, sent.content());
  }

  caf::error read_mail(std::span<const std::byte> bytes, caf::strong_actor_ptr sender,
                       caf::message_id id, caf::mailbox_element_ptr& made) {
    caf::binary_deserializer source = source_of(bytes);
    caf::mailbox_element::forwarding_stack stages;
    caf::message content;
    caf::error failed = source(stages);
    if (!failed) failed = content.load(source);
    made = caf::make_mailbox_element(std::move(sender), id, std::move(stages), std::move(content));
    return failed;
  }

 private:
  caf::binary_deserializer source_of(std::span<const std::byte> bytes) {
    return {&unit_, reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }

  caf::scoped_execution_unit unit_;
};

inline caf::mailbox_element_ptr mail_of(caf::strong_actor_ptr sender, caf::message_id id,
                                        caf::error cause) {
  return caf::make_mailbox_element(std::move(sender), id, {}, caf::make_message(std::move(cause)));
}

template <class Module>
void load_module(caf::actor_system_config& config) {
  config.module_factories.emplace_back(Module::make);
}

#endif

}  // namespace parley::detail::bridged
