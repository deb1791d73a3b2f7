#pragma once

#include <mpi.h>

#include <optional>
#include <string>
#include <vector>

namespace parley::mpi {

/// What a program has attached to a communicator, a datatype or a window. Any thread may use it,
/// and the keys' functions may call MPI. Those that fail make these throw.
template <class Handle>
class attribute_list {
 public:
  void set(Handle owner, int key, void* value);
  [[nodiscard]] std::optional<void*> get(int key) const;
  void erase(Handle owner, int key);

  /// Newest first.
  void clear(Handle owner);

  [[nodiscard]] attribute_list copied(Handle owner) const;

 private:
  struct attribute {
    int key;
    void* value;
  };

  [[nodiscard]] std::vector<attribute> snapshot() const;

  std::vector<attribute> all_;
};

}  // namespace parley::mpi
