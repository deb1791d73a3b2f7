#pragma once

#include "collective/collective.hpp"
#include "collective/device_steps.hpp"

// A rank with buffers on a device runs the same algorithm as all others, which may have theirs on
// the host. This gives that algorithm the buffers that it can work on. The lane is held.
namespace parley::detail {

/// Replaces some of a call's buffers by copies, and writes the results back.
class device_staging {
 public:
  /// What the algorithm does with the buffers.
  enum class use : std::uint8_t {
    messages,     ///< It takes only the steps of its `team`, which a device can take too.
    shared_area,  ///< It reads and writes them, but for the parts that it sends as messages.
  };

  /// The call is sound, or has failed. The parts that are longer than `longest_posted` travel as
  /// messages from an area.
  settling begin(team all, use wanted, std::size_t longest_posted = SIZE_MAX);

  /// Once the algorithm's steps have settled.
  settling end(team all);

 private:
  /// A whole buffer, or one part of a list.
  struct call_range {
    void replace(writable_bytes copy) const noexcept;

    bytes_view* input;  // one of these two is null
    writable_bytes* output;
    const layout** shape;
    bool is_read;
    bool is_written;
    located_buffer given = {};
  };

  template <class Byte>
  void add_ranges(collective_buffer<Byte>& buffer, std::vector<const layout*>& shapes, bool is_read,
                  bool is_written);
  void list_ranges(team all);
  void locate_ranges(team all, device_steps& steps);
  [[nodiscard]] bool suits_the_device(const collective_call& call,
                                      const device_context* context) const;
  void stage(team all, device_steps& steps, call_range& each, device_context* where);
  void copy_own_part(team all, device_steps& steps);

  std::vector<call_range> ranges_;
  std::vector<const layout*> input_shapes_;
  std::vector<const layout*> output_shapes_;
  std::vector<std::pair<located_buffer, located_buffer>> results_;  // to and from
};

}  // namespace parley::detail
