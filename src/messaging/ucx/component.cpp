#include "ucx/front.hpp"

namespace parley::detail {
namespace ucx {
namespace {

const parameter<byte_count> credit{
    .name = "credit",
    .default_value = {std::size_t{1} << 20U},
    .help = "How much of one sender's unmatched messages a rank stores before that sender waits.",
    .minimum = byte_count{std::size_t{16} << 10U},
    .maximum = byte_count{std::size_t{1} << 30U}};

const parameter<byte_count> credit_limit{.name = "credit_limit",
                                         .default_value = {std::size_t{1} << 30U},
                                         .help =
                                             "How far all senders' credit may grow while a rank "
                                             "waits for something else; beyond it the job fails."};

const parameter<duration> connect_timeout = declare_connect_timeout();

std::unique_ptr<messaging> activate(const activation& given) {
  const tuning tuned{given.config[credit].bytes, given.config[credit_limit].bytes,
                     given.config[connect_timeout]};
  return module_entry(given.config)
      .make_messaging(given, look_around(given.config, given.ranks), tuned);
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
