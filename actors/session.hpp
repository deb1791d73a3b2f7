#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "call/service.hpp"
#include "control_plane.hpp"
#include "membership/introduction.hpp"
#include "messaging/messaging.hpp"
#include "parley/group.hpp"
#include "parley/options.hpp"
#include "vigil.hpp"
#include "window/service.hpp"

namespace parley::detail {

/// One process's time in a job: the order of the steps that start and end it.
class session {
 public:
  /// Collective. Throws `parley::error` once some rank has printed the cause.
  session(const options& chosen, const std::vector<any_component>& components);
  session(const session&) = delete;
  session& operator=(const session&) = delete;
  ~session() = default;

  /// Collective, and the last call. Ends the job if it cannot be done.
  void leave() noexcept;

  [[nodiscard]] control_plane& plane() const { return *plane_; }
  [[nodiscard]] const std::shared_ptr<lane>& home() const { return setup_.home; }
  [[nodiscard]] const job& ranks() const { return roster_.ranks; }

  /// Call it once.
  [[nodiscard]] group make_world() const;

  /// Only with the lane held and open.
  [[nodiscard]] messaging& engine() const { return *engine_; }

  [[nodiscard]] parley::verdict verdict() const;

 private:
  void begin(const options& chosen);
  void join(const std::vector<any_component>& components);
  void open_frameworks(const std::vector<any_component>& components);
  void collect_decisions();
  void go_live();
  [[noreturn]] void refuse(refusal refused);

  /// Waits for all ranks while this thread drives the lane, and returns what each brought.
  exchanged meet(std::string step, std::string payload, bool is_last = false);
  void end_user_code();
  void wait_until_idle();
  void explain();
  void dismantle(bool in_good_order);

  [[nodiscard]] rank_services services() const { return {home(), engine_.get(), windows_, calls_}; }

  template <class Interface>
  std::shared_ptr<Interface> open() {
    return std::static_pointer_cast<Interface>(plane_->open(Interface::framework));
  }

  std::shared_ptr<control_plane> plane_ = std::make_shared<control_plane>();
  std::shared_ptr<errand_threads> helpers_ = std::make_shared<errand_threads>();
  rank_setup setup_;
  std::optional<finding> bad_setting_;
  roster roster_;
  std::vector<decision> decisions_;
  std::shared_ptr<bootstrap> launcher_;
  std::shared_ptr<progress> driver_;
  std::shared_ptr<messaging> engine_;
  std::shared_ptr<window_service> windows_;
  std::shared_ptr<calls::service> calls_;
  std::optional<vigil> vigil_;
};

}  // namespace parley::detail
