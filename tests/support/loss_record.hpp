#pragma once

#include <vector>

#include "parley/component/control.hpp"

namespace parley::detail {

/// Takes the place of the control plane, and keeps what is lost.
struct loss_record final : control {
  void log(std::string_view, int, std::string) override {}
  void report(std::string_view, finding) override {}
  void used(std::string_view, int) override {}
  void lost(std::string_view, int, finding cause) override { losses.push_back(std::move(cause)); }
  void unanswered(std::string_view, int, finding) override {}
  void abort(int, finding cause) override { throw failure(std::move(cause)); }
  std::shared_ptr<instance> open(std::string_view) override { return nullptr; }

  std::vector<finding> losses;
};

}  // namespace parley::detail
