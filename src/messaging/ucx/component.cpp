#include "messaging/messaging.hpp"
#include "platform/ucx/front.hpp"

namespace parley::detail {
namespace ucx {
namespace {

const parameter<byte_count> credit = declare_credit(std::size_t{16} << 10U);
const parameter<byte_count> credit_limit = declare_credit_limit();
const parameter<duration> connect_timeout = declare_connect_timeout();

std::unique_ptr<messaging> activate(const activation& given) {
  const tuning tuned{given.config[credit].bytes, given.config[credit_limit].bytes,
                     given.config[connect_timeout]};
  return ucx::make<messaging>(given, tuned);
}

}  // namespace
}  // namespace ucx

extern const component<messaging> messaging_ucx{
    .name = "ucx",
    .parameters = {&ucx::credit, &ucx::credit_limit, &ucx::connect_timeout},
    .prepare = ucx::prepare,
    .probe = ucx::probe,
    .activate = ucx::activate};

}  // namespace parley::detail
