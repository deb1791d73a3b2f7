// Joins a job through the program's own allgather, such as that of an MPI library.
#include <algorithm>

#include "bootstrap/bootstrap.hpp"
#include "bootstrap/rank_claim.hpp"
#include "parley/options.hpp"

namespace parley::detail {
namespace custom {
namespace {

class borrowed final : public bootstrap {
 public:
  explicit borrowed(custom_bootstrap given) : given_(std::move(given)) {}

  [[nodiscard]] int rank() const override { return given_.rank; }
  [[nodiscard]] int size() const override { return given_.size; }

  // The program's call cannot be given a deadline.
  rank_table gather(const std::vector<std::string>& mine, time_point /*deadline*/) override {
    std::string own = pack_table(table_of(mine));
    const std::uint64_t own_size = own.size();
    std::vector<std::uint64_t> sizes(static_cast<std::size_t>(size()));
    given_.allgather(std::as_bytes(std::span{&own_size, 1}),
                     std::as_writable_bytes(std::span{sizes}));
    if (std::ranges::count(sizes, 0U) != 0 || sizes[static_cast<std::size_t>(rank())] != own_size) {
      throw failure(
          {.code = "custom.bad_allgather",
           .reason = "the program's allgather did not put each rank's bytes in its place"});
    }

    own.resize(std::ranges::max(sizes));
    std::string parts(own.size() * sizes.size(), '\0');
    given_.allgather(std::as_bytes(std::span{own}), std::as_writable_bytes(std::span{parts}));
    rank_table all;
    for (std::size_t index = 0; index < sizes.size(); ++index) {
      append(all, unpack_table(std::string_view(parts).substr(index * own.size(), own.size()), 1));
    }
    return all;
  }

  void leave() override {}
  void abort(int /*status*/) noexcept override {}  // The launcher sees this rank exit.

 private:
  custom_bootstrap given_;
};

answer probe(const probe_context& context) {
  if (context.own_bootstrap == nullptr) {
    return decline{.code = "custom.not_given",
                   .reason = "the program gave no allgather of its own"};
  }
  return offer{.priority = 100, .merit = "the program gave its own allgather"};
}

std::unique_ptr<bootstrap> activate(const activation& context) {
  claim_rank();
  return std::make_unique<borrowed>(*context.own_bootstrap);
}

}  // namespace
}  // namespace custom

extern const component<bootstrap> bootstrap_custom{
    .name = "custom", .probe = custom::probe, .activate = custom::activate};

}  // namespace parley::detail
