// The representations that files know, and the program's own among them.
#include "mpi/files/datareps.hpp"

#include <map>

#include "mpi/info/info.hpp"

namespace parley::mpi {
namespace {

template <class Count>
class registered_representation final : public representation {
 public:
  using conversion = int(void*, MPI_Datatype, Count, void*, MPI_Offset, void*);

  registered_representation(conversion* from_file, conversion* to_file,
                            MPI_Datarep_extent_function* extent, void* state)
      : from_file_(from_file), to_file_(to_file), extent_(extent), state_(state) {}

  [[nodiscard]] bool is_the_programs() const noexcept override { return true; }

  [[nodiscard]] MPI_Aint size_of(const element_type& element) const override {
    MPI_Aint size = 0;
    if (extent_(element.handle, &size, state_) != MPI_SUCCESS || size <= 0)
      refuse(MPI_ERR_CONVERSION, "the representation's extent function failed for {}",
             element.name);
    return size;
  }

  void write(const region& data, MPI_Datatype type, writable_bytes to) const override {
    if (to_file_ == nullptr) {
      require_native_size(data);
      return data.pack(to.data());
    }
    convert(to_file_, data, type, to);
  }

  std::size_t read(bytes_view from, const region& data, MPI_Datatype type) const override {
    if (from_file_ == nullptr) {
      require_native_size(data);
      data.unpack(from);
      return from.size();
    }
    return convert(from_file_, data, type, {const_cast<std::byte*>(from.data()), from.size()});
  }

 private:
  void require_native_size(const region& data) const {
    if (stored_size(data) != data.size())
      refuse(MPI_ERR_CONVERSION, "the representation changes sizes, and has no function for that");
  }

  /// Converts the whole elements in `stored`, and returns their size in memory.
  std::size_t convert(conversion* function, const region& data, MPI_Datatype type,
                      writable_bytes stored) const {
    MPI_Count done = 0;
    MPI_Count gathered = 0;
    std::size_t bytes = 0;
    const auto hand_over = [&] {
      if (gathered != 0 &&
          function(reinterpret_cast<void*>(data.origin), type, static_cast<Count>(gathered),
                   stored.data(), done, state_) != MPI_SUCCESS) {
        refuse(MPI_ERR_CONVERSION, "the representation's conversion function failed");
      }
      done += std::exchange(gathered, 0);
      stored = stored.subspan(std::exchange(bytes, 0));
    };
    for_each_element(*data.shape, data.count, [&](const element_type& element, MPI_Count count) {
      const MPI_Aint size = size_of(element);
      while (count > 0) {
        if (gathered == std::numeric_limits<Count>::max()) hand_over();
        const MPI_Count more = std::min({count, std::numeric_limits<Count>::max() - gathered,
                                         static_cast<MPI_Count>(stored.size() - bytes) / size});
        if (more == 0) return false;
        gathered += more;
        bytes += static_cast<std::size_t>(more * size);
        count -= more;
      }
      return true;
    });
    hand_over();
    return static_cast<std::size_t>(bytes_in(*data.shape, done));
  }

  conversion* from_file_;
  conversion* to_file_;
  MPI_Datarep_extent_function* extent_;
  void* state_;
};

std::mutex datareps_mutex;
std::map<std::string, std::unique_ptr<representation>, std::less<>> registered;

bool is_standard_datarep(const std::string& word) {
  return word == "native" || word == "internal" || word == "external32";
}

void add_representation(const char* datarep, std::unique_ptr<representation> made) {
  const std::string_view name = &at(datarep, "datarep");
  if (name.empty() || name.size() >= MPI_MAX_DATAREP_STRING)
    refuse(MPI_ERR_ARG, "datarep must have 1 to {} characters", MPI_MAX_DATAREP_STRING - 1);
  const thread_lock held(datareps_mutex);
  if (is_standard_datarep(plain_word(name)) || !registered.emplace(name, std::move(made)).second)
    refuse(MPI_ERR_DUP_DATAREP, "there is a representation '{}' already", datarep);
}

}  // namespace

const representation* representation_named(const char* datarep) {
  const std::string word = plain_word(&at(datarep, "datarep"));
  if (is_standard_datarep(word)) return word == "external32" ? &external32() : nullptr;
  const thread_lock held(datareps_mutex);
  const auto found = registered.find(datarep);
  if (found != registered.end()) return found->second.get();
  refuse(MPI_ERR_UNSUPPORTED_DATAREP,
         "datarep '{}' is none of 'native', 'internal' and 'external32', and is not registered",
         datarep);
}

}  // namespace parley::mpi

#define COUNTED_CALLS "mpi/files/datareps.inc"
#include "mpi/both_widths.inc"
