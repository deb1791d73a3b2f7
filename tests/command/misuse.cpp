// What the compiler says to a program that misuses the templates.
#include <map>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/scratch.hpp"

namespace parley::test::misuse_tests {
namespace {

/// Each statement, and a part of its assert. A type asserts only once, so each has its own.
const std::map<std::string, std::string> misuses{
    {R"(g.function("f", [](opaque<1>) {}).post(0, {});)", "give it a serialize"},
    {R"(g.function("f", [] { return opaque<2>{}; }).call(0).get();)", "give it a serialize"},
    {R"(g.function("f", [](std::vector<opaque<3>>) {}).post(0, {});)", "give it a serialize"},
    {R"(g.function("f", [](std::vector<int*>) {}).post(0, {});)", "give it a serialize"},
    {R"(g.function("f", [](pointing) {}).post(0, {});)", "give it a serialize"},
    {R"(g.function("f", [](int*) {}).post(0, nullptr);)", "a pointer means nothing"},
    {R"(g.function("f", [](unmade<1> x) { return x; }).call(0, 1).get();)", "cannot make this"},
    {R"(g.function("f", [](std::vector<unmade<2>>) {}).post(0, {});)", "cannot make this"},
    {R"(g.function("f", [](auto) {});)", "generic or overloaded"},
    {"g.send(0, opaque<4>{}).get();", "give it a serialize"},
    {"int* x{}; g.send(0, x).get();", "send takes"},
    {"opaque<5> x; g.receive(0, x).get();", "receive fills"},
    {"g.receive<int*>(0).get();", "receive<T> makes"},
    {"parley::future<int>().then([](std::string) {}).get();", "must take the future's value"},
    {"parley::future<int>().share().then([](std::string) {}).get();", "must take const T&"},
    {"auto w = parley::window<opaque<7>>::allocate(g, 1);", "a window's elements"},
    {"parley::experimental::parameter<double> p{}; static_cast<void>(given.config[p]);",
     "a parameter's type"}};

/// With uses that look wrong and are not, which must add no error.
constexpr const char* misuse_prelude = R"(#include <parley/component.hpp>
#include <parley/parley.hpp>
template <int> class opaque { std::string text; };
struct pointing { std::string text; int* where; };
template <int> struct unmade { unmade(int); void serialize(auto& a) { a(text); } std::string text; };
struct server {
  struct request { std::string text; int count = 0; };
  parley::function<void(request)> handle;
};
template <class A> void serialize(A& a, server::request& r) { a(r.text, r.count); }
template <class A> void save(A&, const std::vector<opaque<0>>&) {}
template <class A> void load(A&, std::vector<opaque<0>>&) {}
struct fixed { fixed(int); int value; };
void valid(parley::group g, server& s) {
  s.handle = g.function("f", [](server::request) {});
  g.function("f", [](std::vector<opaque<0>>, fixed x) { return x; }).call(0, {}, 1).get();
  g.receive<int>(0, {}).get();
}
)";

TEST_CASE_METHOD(scratch_folder, "each misuse of a template gives one short assert") {
  // One file for all, since the headers take most of the time.
  std::string code = misuse_prelude;
  std::map<std::string, std::size_t> expected;
  for (const auto& [statement, cause] : misuses) {
    code += "void f" + std::to_string(code.size()) +
            "(parley::group g, parley::experimental::activation given) {\n" + statement + "\n}\n";
    ++expected[cause];
  }
  const std::string headers = source("include");
  const outcome result =
      run({"g++", "-std=c++20", "-fsyntax-only", "-I" + headers, write("misuse.cpp", code)},
          {.environment = {{"LC_ALL", "C"}}, .deadline = std::chrono::minutes{2}});
  CAPTURE(result);
  REQUIRE(result.status == 1);

  std::string errors;
  std::size_t since_error = 0;  // In bytes, less the path of the checkout.
  for (const std::string& line : lines(result.err)) {
    since_error += line.size() - occurrences(line, headers) * headers.size();
    REQUIRE(since_error < 3000);
    if (!contains(line, " error: ")) continue;
    errors += line;
    since_error = 0;
  }
  CHECK(occurrences(errors, " error: ") == misuses.size());
  for (const auto& [cause, times] : expected) {
    CAPTURE(cause);
    CHECK(occurrences(errors, cause) == times);
  }
}

}  // namespace
}  // namespace parley::test::misuse_tests
