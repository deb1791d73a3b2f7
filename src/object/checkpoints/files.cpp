#include "object/checkpoints/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <charconv>
#include <nlohmann/json.hpp>

namespace parley::detail {
namespace {

namespace fs = std::filesystem;

constexpr int checkpoint_format = 1;
constexpr std::string_view data_prefix = "parley-data-";
constexpr std::size_t generation_digits = 16;

// The disk begins with these while the next are encoded.
constexpr std::uint64_t bytes_between_flushes = std::uint64_t{8} << 20U;

struct block_header {
  std::uint64_t part;
  std::uint64_t size;
  std::uint64_t checksum;
};

// The format fixes these two. Each step is a bijection of the state, so one changed word always
// shows.
constexpr std::uint64_t checksum_step(std::uint64_t state, std::uint64_t word) noexcept {
  return std::rotl(state ^ word, 29) * 0x9e3779b97f4a7c15;
}

std::uint64_t checksum_of(std::uint64_t seed, bytes_view bytes) noexcept {
  std::array<std::uint64_t, 4> lanes{1, 2, 3, 4};
  const auto add = [&lanes](const std::byte* words) {
    for (std::size_t lane = 0; lane < lanes.size(); ++lane)
      lanes[lane] = checksum_step(lanes[lane], load_plain<std::uint64_t>(words + 8 * lane));
  };
  seed = checksum_step(seed, bytes.size());
  for (; bytes.size() >= sizeof lanes; bytes = bytes.subspan(sizeof lanes)) add(bytes.data());
  std::array<std::byte, sizeof lanes> last{};
  std::ranges::copy(bytes, last.begin());
  add(last.data());
  for (const std::uint64_t each : lanes) seed = checksum_step(seed, each);
  return seed;
}

std::uint64_t checksum_of_block(std::uint64_t seed, std::uint64_t offset, std::uint64_t part,
                                bytes_view records) {
  return checksum_of(checksum_step(checksum_step(seed, offset), part), records);
}

template <class Result>
Result checked_on(const fs::path& path, const char* verb, Result result) {
  if (result >= 0) return result;
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(),
                          fmt::format("cannot {} {}", verb, path.string()));
}

descriptor open_file(const fs::path& path, int flags) {
  return descriptor(checked_on(path, (flags & O_CREAT) != 0 ? "make" : "open",
                               ::open(path.c_str(), flags | O_CLOEXEC, 0666)));
}

void write_all(const descriptor& file, const fs::path& path, bytes_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written =
        uninterrupted([&] { return ::write(file.get(), bytes.data(), bytes.size()); });
    bytes = bytes.subspan(static_cast<std::size_t>(checked_on(path, "write", written)));
  }
}

void sync_folder(const fs::path& folder) {
  // Some file systems cannot, and need not.
  if (::fsync(open_file(folder, O_RDONLY | O_DIRECTORY).get()) != 0 && errno != EINVAL)
    checked_on(folder, "write", -1);
}

[[noreturn]] void throw_damaged(const fs::path& path, const std::string& how) {
  throw std::runtime_error(fmt::format("{} is damaged: {}", path.string(), how));
}

std::string in_digits(std::uint64_t number) { return fmt::format("{:016x}", number); }

std::string dump_json(const nlohmann::json& value, int indent) {
  return value.dump(indent, ' ', false, nlohmann::json::error_handler_t::strict);
}

// It covers the contents, and not their layout.
std::string checksum_of_manifest(const nlohmann::json& rest) {
  const std::string text = dump_json(rest, -1);
  return in_digits(checksum_of(0, bytes_of(text)));
}

}  // namespace

fs::path checkpoint_manifest::path_in(const fs::path& folder) {
  return folder / "parley-checkpoint.json";
}

checkpoint_manifest checkpoint_manifest::parse(const std::string& text,
                                               const fs::path& folder) try {
  nlohmann::json whole = nlohmann::json::parse(text);
  if (const auto version = whole.at("format_version").get<std::int64_t>();
      version != checkpoint_format) {
    throw std::runtime_error(
        fmt::format("{} has the format {}, and this release reads only {}; use a newer one",
                    path_in(folder).string(), version, checkpoint_format));
  }
  const auto checksum = whole.at("checksum").get<std::string>();
  whole.erase("checksum");
  if (checksum != checksum_of_manifest(whole))
    throw_damaged(path_in(folder), "its checksum is wrong");
  checkpoint_manifest found{
      std::stoull(whole.at("generation").get<std::string>(), nullptr, 16), {}, whole.at("sizes")};
  for (const nlohmann::json& each : whole.at("parts"))
    found.parts.push_back({each.at("name"), each.at("type")});
  return found;
} catch (const nlohmann::json::exception& failed) {
  throw_damaged(path_in(folder), failed.what());
}

void checkpoint_manifest::write(const fs::path& folder) const {
  nlohmann::json whole{{"format_version", checkpoint_format},
                       {"generation", in_digits(generation)},
                       {"parts", nlohmann::json::array()},
                       {"sizes", sizes}};
  for (const auto& [name, type] : parts) whole["parts"].push_back({{"name", name}, {"type", type}});
  const std::string checksum = checksum_of_manifest(whole);
  whole["checksum"] = checksum;
  const std::string text = dump_json(whole, 2) + '\n';

  const fs::path draft =
      data_path(folder, generation, sizes.size());  // so that a stale one is removed
  const descriptor file = open_file(draft, O_WRONLY | O_CREAT | O_EXCL);
  write_all(file, draft, bytes_of(text));
  checked_on(draft, "write", ::fsync(file.get()));
  sync_folder(folder);
  fs::rename(draft, path_in(folder));
  sync_folder(folder);
}

fs::path data_path(const fs::path& folder, std::uint64_t generation, std::size_t rank) {
  return folder / fmt::format("{}{}-{}", data_prefix, in_digits(generation), rank);
}

void remove_data(const fs::path& folder, const std::function<bool(std::uint64_t)>& is_stale) {
  std::error_code failed;
  std::vector<fs::path> stale;
  for (fs::directory_iterator each(folder, failed), end; !failed && each != end;
       each.increment(failed)) {
    const std::string name = each->path().filename();
    if (!name.starts_with(data_prefix) || name.size() < data_prefix.size() + generation_digits + 2)
      continue;
    const char* const digits = name.data() + data_prefix.size();
    std::uint64_t generation = 0;
    std::size_t rank = 0;
    std::from_chars(digits, digits + generation_digits, generation, 16);
    std::from_chars(digits + generation_digits + 1, name.data() + name.size(), rank);
    if (data_path({}, generation, rank) == name && is_stale(generation))
      stale.push_back(each->path());
  }
  for (const fs::path& each : stale) fs::remove(each, failed);
}

data_writer::data_writer(const fs::path& folder, std::uint64_t generation, std::size_t rank)
    : path_(data_path(folder, generation, rank)),
      file_(open_file(path_, O_WRONLY | O_CREAT | O_EXCL)),
      seed_(checksum_step(generation, rank)) {}

void data_writer::write(record_block block) {
  const block_header head{block.part, block.records.size(),
                          checksum_of_block(seed_, size_, block.part, block.records)};
  write_all(file_, path_, bytes_of(head));
  write_all(file_, path_, block.records);
  size_ += sizeof head + head.size;
  if (size_ - flushed_ < bytes_between_flushes) return;
  // Whole steps only, since a page that is on its way to the disk would hold up the next write.
  const std::uint64_t start =
      std::exchange(flushed_, size_ / bytes_between_flushes * bytes_between_flushes);
  ::sync_file_range(file_.get(), static_cast<off_t>(start), static_cast<off_t>(flushed_ - start),
                    SYNC_FILE_RANGE_WRITE);
}

std::uint64_t data_writer::finish() {
  checked_on(path_, "write", ::fsync(file_.get()));
  file_.close();
  return size_;
}

data_reader::data_reader(const fs::path& folder, const checkpoint_manifest& whole, std::size_t rank)
    : path_(data_path(folder, whole.generation, rank)),
      file_(open_file(path_, O_RDONLY)),
      seed_(checksum_step(whole.generation, rank)),
      size_(whole.sizes[rank]),
      parts_(whole.parts.size()) {
  if (const std::uint64_t size = fs::file_size(path_); size != size_) {
    throw std::runtime_error(fmt::format("{} is {}: it has {} bytes, and should have {}",
                                         path_.string(), size < size_ ? "cut short" : "damaged",
                                         size, size_));
  }
}

void data_reader::read(writable_bytes into) {
  offset_ += into.size();
  while (!into.empty()) {
    const ssize_t got =
        uninterrupted([&] { return ::read(file_.get(), into.data(), into.size()); });
    if (got == 0) throw_damaged(path_, "it ends inside a block");
    into = into.subspan(static_cast<std::size_t>(checked_on(path_, "read", got)));
  }
}

std::optional<record_block> data_reader::next() {
  if (offset_ == size_) return std::nullopt;
  const std::uint64_t start = offset_;
  block_header head{};
  read(bytes_of(head));
  if (head.size <= size_ - offset_ && head.part < parts_) {
    records_.resize(head.size);
    read(records_);
    if (head.checksum == checksum_of_block(seed_, start, head.part, records_))
      return record_block{static_cast<std::uint32_t>(head.part), records_};
  }
  throw_damaged(path_, fmt::format("the block at byte {} does not match its checksum", start));
}

}  // namespace parley::detail
