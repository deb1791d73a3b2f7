#include "mpi/collectives/group_call.hpp"

#include "mpi/datatypes/staging.hpp"

namespace parley::mpi {
namespace {

/// Stands for the keeper or the state of the call that it keeps.
struct borrowed_attachment final : experimental::attachment {
  explicit borrowed_attachment(std::shared_ptr<collective_call> from) : owner(std::move(from)) {}

  errc finish(const envelope& received) noexcept override {
    return owner->keeper->finish(received);
  }

  static void fold(attachment* state, const std::byte* left, const std::byte* right, std::byte* out,
                   std::size_t bytes) {
    const experimental::reduction& real = static_cast<borrowed_attachment*>(state)->owner->combine;
    real.fold(real.state.get(), left, right, out, bytes);
  }

  std::shared_ptr<collective_call> owner;
};

}  // namespace

pending repeatable_call::start(const group& members) const {
  const collective_call& from = *described_;
  collective_call again{.kind = from.kind,
                        .root = from.root,
                        .element_size = from.element_size,
                        .input = from.input,
                        .output = from.output,
                        .combine = {from.combine.fold, nullptr, from.combine.identity,
                                    from.combine.commutes, from.combine.is_user_code}};
  if (from.keeper) {
    staging::refresh(from.keeper.get());
    again.keeper = std::make_unique<borrowed_attachment>(described_);
  }
  if (from.combine.state) {
    again.combine.fold = borrowed_attachment::fold;
    again.combine.state = std::make_unique<borrowed_attachment>(described_);
  }
  return experimental::start(members, std::move(again));
}

MPI_Request group_call::persist(MPI_Comm comm) {
  return persistent_request(
      comm, no_room,
      [call = repeatable_call(std::move(call_)),
       own = members_.duplicate().get()](request_extras& /*extras*/) { return call.start(own); });
}

}  // namespace parley::mpi
