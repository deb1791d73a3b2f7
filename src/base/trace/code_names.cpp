#include "base/trace/code_names.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <bit>
#include <filesystem>
#include <map>
#include <mutex>

#include "base/demangled.hpp"

namespace parley::detail::trace {
namespace {

/// `(anonymous namespace)::solve(grid&)::{lambda()#1}` becomes `solve::{lambda#1}`.
std::string readable(const char* symbol) {
  std::string name;
  int depth = 0;
  for (const char each : demangled(symbol).value_or(symbol)) {
    depth += each == '(' ? 1 : 0;
    if (depth == 0 && (each != ':' || !(name.empty() || name.ends_with("::")))) name += each;
    depth -= each == ')' ? 1 : 0;
  }
  return name;
}

// A program exports the names of its functions only if it is linked with -rdynamic.
std::string name_at(const void* function) {
  Dl_info found{};
  if (::dladdr(function, &found) == 0) return "function";
  if (found.dli_saddr == function) return readable(found.dli_sname);
  return fmt::format(
      "{}+{:#x}", std::filesystem::path(found.dli_fname).filename().string(),
      std::bit_cast<std::uintptr_t>(function) - std::bit_cast<std::uintptr_t>(found.dli_fbase));
}

struct known_name {
  const void* key;
  const std::string* text;
};

// The names are never freed, so a thread may keep its recent ones without the lock.
const std::string& look_up(const code_name& name) {
  static constinit thread_local std::array<known_name, 13> recent{};
  const void* const key = name.type != nullptr ? name.type : name.function;
  known_name& cached = recent[std::bit_cast<std::uintptr_t>(key) / 8 % recent.size()];
  if (cached.key == key) return *cached.text;

  static std::mutex mutex;
  static std::map<const void*, std::string> all;
  const std::scoped_lock lock(mutex);
  std::string& text = all[key];
  if (text.empty()) text = name.type != nullptr ? readable(name.type->name()) : name_at(key);
  cached = {key, &text};
  return text;
}

}  // namespace

record* begin_task(const runnable& code, std::string_view otherwise) noexcept {
  const code_name name = code.name();
  std::string_view text = name.text != nullptr ? name.text : otherwise;
  if (name.type != nullptr || name.function != nullptr) text = look_up(name);
  if (text == "operator()") text = "coroutine of a lambda";
  return text.empty() ? nullptr : add({.what = kind::task}, text);
}

}  // namespace parley::detail::trace
