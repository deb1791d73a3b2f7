// The kernels, in an old version of PTX that every later driver compiles. Each thread takes one
// unit or element, and then steps on by the size of the grid.
#include <fmt/format.h>

#include "memory/cuda/module/kernels.hpp"

namespace parley::detail::cuda_module {
namespace {

using fmt::arg;

static_assert(sizeof(layout_node) == 40 && offsetof(copy_side, nodes) == 32);

/// Sets %at to this thread's first byte and %step to the grid's, for units of %unit bytes.
constexpr std::string_view grid_loop = R"(
  .reg .b32 %block, %width, %thread, %blocks;
  .reg .b64 %at, %step, %wide;
  .reg .pred %is_over;
  mov.u32 %block, %ctaid.x;
  mov.u32 %width, %ntid.x;
  mov.u32 %thread, %tid.x;
  mov.u32 %blocks, %nctaid.x;
  cvt.u64.u32 %wide, %thread;
  mad.wide.u32 %at, %block, %width, %wide;
  mul.wide.u32 %step, %blocks, %width;
  mul.lo.u64 %at, %at, %unit;
  mul.lo.u64 %step, %step, %unit;
NEXT:
  setp.ge.u64 %is_over, %at, %bytes;
  @%is_over ret;
)";

/// Walks down the nodes at %nodes, in that state space, and adds the place of %position to `place`.
std::string walk(std::string_view side, std::string_view space, std::string_view place) {
  return fmt::format(R"(
  mov.u64 %node, %nodes;
{label}_NODE:
  ld.{space}.u64 %offset, [%node];
  ld.{space}.u64 %stride, [%node+8];
  ld.{space}.u64 %size, [%node+16];
  ld.{space}.u32 %low, [%node+32];
  ld.{space}.u32 %count, [%node+36];
  div.u64 %body, %position, %size;
  mul.lo.u64 %size, %size, %body;
  sub.u64 %position, %position, %size;
  mad.lo.u64 %offset, %body, %stride, %offset;
  add.u64 {place}, {place}, %offset;
  setp.eq.u32 %test, %count, 0;
  @%test bra {side}_FOUND;
  mov.u64 %start, 0;
{label}_SEARCH:
  setp.eq.u32 %test, %count, 1;
  @%test bra {label}_PART;
  shr.u32 %half, %count, 1;
  add.u32 %middle, %low, %half;
  mad.wide.u32 %node, %middle, 40, %nodes;
  ld.{space}.u64 %end, [%node+-16];
  setp.le.u64 %test, %end, %position;
  @%test mov.u64 %start, %end;
  @%test mov.u32 %low, %middle;
  @%test sub.u32 %count, %count, %half;
  @!%test mov.u32 %count, %half;
  bra {label}_SEARCH;
{label}_PART:
  mad.wide.u32 %node, %low, 40, %nodes;
  sub.u64 %position, %position, %start;
  bra {label}_NODE;
)",
                     arg("label", fmt::format("{}_{}", side, space)), arg("side", side),
                     arg("space", space), arg("place", place));
}

/// Sets `place` to the address of the byte %at of the `copy_side` at that offset.
std::string address_on(std::string_view side, std::size_t offset, std::string_view place) {
  return fmt::format(R"(
  ld.param.u64 {place}, [arguments+{origin}];
  ld.param.u64 %position, [arguments+{position}];
  add.u64 %position, %position, %at;
  ld.param.u64 %size, [arguments+{count}];
  setp.eq.u64 %test, %size, 0;
  @%test bra {side}_FOUND;
  ld.param.u64 %nodes, [arguments+{table}];
  setp.ne.u64 %test, %nodes, 0;
  @%test bra {side}_TABLE;
  mov.u64 %nodes, arguments;
  add.u64 %nodes, %nodes, {nodes};
{in_argument}
{side}_TABLE:
{in_table}
{side}_FOUND:
  add.u64 {place}, {place}, %position;
)",
                     arg("side", side), arg("place", place), arg("origin", offset),
                     arg("position", offset + offsetof(copy_side, position)),
                     arg("count", offset + offsetof(copy_side, count)),
                     arg("table", offset + offsetof(copy_side, table)),
                     arg("nodes", offset + offsetof(copy_side, nodes)),
                     arg("in_argument", walk(side, "param", place)),
                     arg("in_table", walk(side, "global", place)));
}

std::string copy_kernel() {
  std::string moves;
  for (const auto& [unit, type, value] : {std::tuple{1, "u8", "%word"},
                                          {2, "u16", "%word"},
                                          {4, "u32", "%word"},
                                          {8, "u64", "%first"},
                                          {16, "v2.u64", "{%first, %second}"}}) {
    moves += fmt::format(R"(
  setp.eq.u64 %test, %unit, {0};
  @%test ld.global.{1} {2}, [%from];
  @%test st.global.{1} [%to], {2};)",
                         unit, type, value);
  }
  return fmt::format(R"(
.visible .entry copy(.param .align 8 .b8 arguments[{}]) {{
  .reg .b64 %bytes, %unit, %to, %from, %position, %nodes, %node, %offset, %stride, %size, %body;
  .reg .b64 %start, %end, %first, %second;
  .reg .b32 %low, %count, %half, %middle, %word;
  .reg .pred %test;
  ld.param.u64 %bytes, [arguments+{}];
  ld.param.u64 %unit, [arguments+{}];
{}{}{}{}
  add.u64 %at, %at, %step;
  bra NEXT;
}}
)",
                     sizeof(copy_arguments), offsetof(copy_arguments, bytes),
                     offsetof(copy_arguments, unit), grid_loop,
                     address_on("TO", offsetof(copy_arguments, to), "%to"),
                     address_on("FROM", offsetof(copy_arguments, from), "%from"), moves);
}

/// Sets %result to `instruction` of %a and %b if that is the operation.
std::string in_case_of(builtin which, std::string_view instruction) {
  return fmt::format("  setp.eq.u64 %test, %operation, {};\n  @%test {};\n",
                     static_cast<int>(which), instruction);
}

// A GPU has one NaN. This gives that of an x86 CPU: a quiet operand, or else the default.
std::string passing_nan(int bits) {
  const bool is_single = bits == 32;
  return fmt::format(R"(
  testp.notanumber.f{0} %test, %result;
  setp.le.and.u64 %test, %operation, {3}, %test;
  @!%test bra STORE;
  mov.b{0} %result, {1};
  testp.notanumber.f{0} %test, %b;
  @%test or.b{0} %result, %b, {2};
  testp.notanumber.f{0} %test, %a;
  @%test or.b{0} %result, %a, {2};
)",
                     bits, is_single ? "0xffc00000" : "0xfff8000000000000",
                     is_single ? "0x400000" : "0x8000000000000",
                     static_cast<int>(builtin::product));
}

/// `letter` is that of PTX's types: u, s or f.
std::string fold_kernel(char letter, int bits) {
  const int width = std::max(bits, 32);  // of the registers
  const std::string type = fmt::format("{}{}", letter, width);
  const auto of_both = [](const std::string& name) { return name + " %result, %a, %b"; };
  const auto choice = fmt::format("selp.b{} %result, %b, %a, %is_less", width);
  const bool is_real = letter == 'f';
  std::string cases =
      in_case_of(builtin::sum, of_both((is_real ? "add.rn." : "add.") + type)) +
      in_case_of(builtin::product, of_both((is_real ? "mul.rn." : "mul.lo.") + type)) +
      fmt::format("  setp.lt.{} %is_less, %b, %a;\n", type) + in_case_of(builtin::min, choice) +
      fmt::format("  setp.lt.{} %is_less, %a, %b;\n", type) + in_case_of(builtin::max, choice);
  cases += is_real ? passing_nan(bits)
                   : in_case_of(builtin::bit_and, of_both(fmt::format("and.b{}", width))) +
                         in_case_of(builtin::bit_or, of_both(fmt::format("or.b{}", width))) +
                         in_case_of(builtin::bit_xor, of_both(fmt::format("xor.b{}", width)));
  static_assert(sizeof(fold_arguments) == 40);
  return fmt::format(R"(
.visible .entry fold_{element}(.param .align 8 .b8 arguments[40]) {{
  .reg .b64 %left, %right, %out, %bytes, %operation, %unit, %place;
  .reg .b{width} %a, %b, %result;
  .reg .pred %test, %is_less;
  ld.param.u64 %left, [arguments];
  ld.param.u64 %right, [arguments+8];
  ld.param.u64 %out, [arguments+16];
  ld.param.u64 %bytes, [arguments+24];
  ld.param.u64 %operation, [arguments+32];
  mov.u64 %unit, {unit};
{loop}
  add.u64 %place, %left, %at;
  ld.global.{element} %a, [%place];
  add.u64 %place, %right, %at;
  ld.global.{element} %b, [%place];
  mov.b{width} %result, %a;
{cases}
STORE:
  add.u64 %place, %out, %at;
  st.global.{element} [%place], %result;
  add.u64 %at, %at, %step;
  bra NEXT;
}}
)",
                     arg("element", fmt::format("{}{}", letter, bits)), arg("width", width),
                     arg("unit", bits / 8), arg("loop", grid_loop), arg("cases", cases));
}

}  // namespace

std::string kernels_in_ptx() {
  std::string text = ".version 6.0\n.target sm_50\n.address_size 64\n" + copy_kernel();
  for (int bits = 8; bits <= 64; bits *= 2) {
    text += fold_kernel('u', bits) + fold_kernel('s', bits);
    if (bits >= 32) text += fold_kernel('f', bits);
  }
  return text;
}

}  // namespace parley::detail::cuda_module
