// The bytes of remote functions' arguments and results, with values that follow from a seed.
#include <map>
#include <random>

#include "parley/detail/typed_function.hpp"
#include "support/catch.hpp"

namespace parley::detail::codec_tests {

struct blank_mark {
  bool operator==(const blank_mark&) const = default;
};

struct person {
  bool operator==(const person&) const = default;
  std::string name;
  std::pair<long, short> born;
  int marks[3];  // NOLINT(modernize-avoid-c-arrays)
};

struct family {
  bool operator==(const family&) const = default;
  person head;
  std::optional<person> partner;
  std::vector<person> children;
  std::array<std::string, 2> addresses;
};

struct tree {
  bool operator==(const tree&) const = default;
  int value = 0;
  std::vector<tree> branches;
};

struct directory {
  bool operator==(const directory&) const = default;
  std::map<std::string, person> people;
  long year = 0;
};

/// Only `kept` travels.
struct forgetful {
  void serialize(auto& archive) { archive(kept); }
  std::string kept;
  std::string local;
};

struct derived : person {
  std::string more;
};

// The user has a format for standard types of it, which sends nothing.
struct secret {
  std::string text;
};
using maybe_secret = std::optional<std::array<secret, 2>>;
template <class Archive>
void serialize(Archive& /*archive*/, std::pair<secret, int>& /*unused*/) {}
template <class Archive>
void serialize(Archive& /*archive*/, std::tuple<secret>& /*unused*/) {}
template <class Archive>
void save(Archive& /*archive*/, const maybe_secret& /*unused*/) {}
template <class Archive>
void load(Archive& /*archive*/, maybe_secret& /*unused*/) {}
template <class Archive>
void save(Archive& /*archive*/, const std::vector<secret>& /*unused*/) {}
template <class Archive>
void load(Archive& /*archive*/, std::vector<secret>& /*unused*/) {}

using mixture = std::tuple<blank_mark, char, std::optional<std::string>,
                           std::vector<std::pair<int, std::vector<short>>>>;

static_assert(is_direct<std::pair<long, long>>() && is_direct<mixture>() && is_direct<family>());
static_assert(!is_direct<tree>() && !is_direct<directory>() && !is_direct<std::vector<bool>>());
static_assert(!is_direct<std::pair<int, forgetful>>() && !has_format<derived>());

class values {
 public:
  explicit values(unsigned seed) : random_(seed) {}

  template <class T>
  T make() {
    T value{};
    fill(value);
    return value;
  }

  std::size_t below(std::size_t limit) { return random_() % limit; }

 private:
  template <class T>
  void fill(T& value) {
    if constexpr (std::is_integral_v<T>) {
      value = static_cast<T>(random_());
    } else if constexpr (requires { value.resize(0); }) {
      // Around the longest count of one byte, too.
      value.resize(is_flat<T> && below(8) == 0 ? 250 + below(10) : below(is_flat<T> ? 60 : 3));
      for (auto& each : value) fill(each);
    } else if constexpr (requires { typename T::mapped_type; }) {
      while (below(3) != 0) fill(value[make<std::string>()]);
    } else if constexpr (std::ranges::range<T>) {
      for (auto& each : value) fill(each);
    } else if constexpr (requires { value.has_value(); }) {
      if (below(2) == 0) fill(value.emplace());
    } else if constexpr (!std::is_empty_v<T>) {
      visit_members(value, [&](auto&... each) { (fill(each), ...); });
    }
  }

  void fill(tree& node, int depth = 0) {
    fill(node.value);
    node.branches.resize(depth < 12 ? below(3) : 0);
    for (tree& each : node.branches) fill(each, depth + 1);
  }

  std::mt19937 random_;
};

// In a vector of its exact size, so that a sanitizer sees a read beyond it.
template <class T>
std::vector<std::byte> encoding_of(const T& value) {
  encoder out;
  encode_value(out, value);
  const bytes_view bytes = out.result().bytes;
  return {bytes.begin(), bytes.end()};
}

template <class T>
T decoded(const std::vector<std::byte>& bytes) {
  decoder in(bytes);
  T value = decode_value<T>(in);
  in.require_end();
  return value;
}

template <class T>
void require_round_trips() {
  T reused{};
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed, typeid(T).name());
    values source(seed);
    const T value = source.make<T>();
    std::vector<std::byte> bytes = encoding_of(value);
    REQUIRE((decoded<T>(bytes) == value));
    if constexpr (is_direct<T>()) {
      decoder in(bytes);
      direct_codec::read(in, reused);
      REQUIRE((reused == value));
      REQUIRE(direct_codec::write(bytes.data(), value) == bytes.data() + bytes.size());
    }
    bytes.push_back({});
    REQUIRE_THROWS_AS(decoded<T>(bytes), decoding_failure);
    bytes.resize(source.below(bytes.size() - 1));
    REQUIRE_THROWS_AS(decoded<T>(bytes), decoding_failure);
  }
}

TEST_CASE("a value is read as it was written, and refused with a byte more or any less") {
  require_round_trips<std::string>();
  require_round_trips<std::pair<long, long>>();
  require_round_trips<std::vector<std::string>>();
  require_round_trips<mixture>();
  require_round_trips<family>();
  require_round_trips<tree>();
  require_round_trips<directory>();
}

TEST_CASE("damaged bytes are refused, or give a value that is no larger than they are") {
  int refused = 0;
  for (unsigned seed = 0; seed < 2000; ++seed) {
    CAPTURE(seed);
    values source(seed);
    std::vector<std::byte> bytes = encoding_of(source.make<mixture>());
    bytes[source.below(std::min<std::size_t>(bytes.size(), 12))] =
        seed % 2 == 0 ? std::byte{0xff} : static_cast<std::byte>(source.below(256));
    try {
      const auto value = decoded<mixture>(bytes);
      REQUIRE(direct_codec::size_of(value) <= bytes.size());
    } catch (const decoding_failure&) {
      ++refused;
    }
  }
  REQUIRE(refused > 200);
  REQUIRE_THROWS_WITH(decoded<std::optional<std::string>>({std::byte{2}, std::byte{0}}),
                      test::mentions("malformed"));
}

TEST_CASE("a user's format is used, also for standard types and inside aggregates") {
  const secret hidden{"hidden"};
  REQUIRE(encoding_of(std::pair{hidden, 1}).empty());
  REQUIRE(encoding_of(std::tuple{hidden}).empty());
  REQUIRE(encoding_of(maybe_secret{std::in_place}).empty());
  REQUIRE(encoding_of(std::vector{hidden}).empty());
  REQUIRE(decoded<secret>(encoding_of(hidden)).text == "hidden");

  struct holder {
    std::pair<int, forgetful> inner;
  };
  const forgetful got = decoded<holder>(encoding_of(holder{{1, {"a", "b"}}})).inner.second;
  REQUIRE(got.kept == "a");
  REQUIRE(got.local.empty());
}

TEST_CASE("a frame of any size is found whole, or not at all") {
  for (const std::size_t size : {0, 1, 246, 247, 248, 254, 255, 256, 70'000}) {
    CAPTURE(size);
    const std::string text(size, 'x');
    encoder out;
    out.write(text.data(), size);
    const bytes_view bytes = out.framed().bytes;
    REQUIRE(first_frame(bytes).size == bytes.size());
    REQUIRE(as_text(first_frame(bytes).contents) == text);
    for (const std::size_t cut : {std::size_t{0}, bytes.size() / 64, bytes.size() - 1}) {
      REQUIRE(first_frame(bytes.first(cut)).size == 0);
    }
  }
  REQUIRE(first_frame(std::vector(20, std::byte{0xff})).size == 0);
}

}  // namespace parley::detail::codec_tests
