#pragma once

#include <string>
#include <vector>

namespace parley {

/// The way that messages take to a peer. It may have several wires; `transport`, `link` and the
/// speed then describe the first.
struct path {
  /// One transport on one device.
  struct wire {
    std::string transport;           ///< As in `path`.
    std::string device;              ///< One name; empty for memory.
    std::string link;                ///< As in `path`.
    double gigabits_per_second = 0;  ///< As in `path`.

    friend bool operator==(const wire&, const wire&) = default;
  };

  std::string component;           ///< The messaging component: `native` or `ucx`.
  std::string transport;           ///< What it uses: `shm`, `tcp`, `rc_verbs`, …
  std::string device;              ///< All of them: `eth0`, `mlx5_0:1,mlx5_1:1`; empty for memory.
  std::string link;                ///< `memory`, `loopback`, `Ethernet`, `RoCE`, `InfiniBand`, …
  double gigabits_per_second = 0;  ///< The link's nominal speed; 0 if unknown.
  std::vector<wire> wires = {};    ///< Each of them, if there are several; otherwise empty.

  friend bool operator==(const path&, const path&) = default;
};

/// What the ranks agreed on as the job started. It is the same on all of them.
struct verdict {
  /// What can become of a component.
  enum class outcome {
    chosen,    ///< It runs.
    lost,      ///< It offered to run, and was not needed or not allowed.
    declined,  ///< It cannot run, or the user's list leaves it out.
    failed,    ///< It won, and then could not start.
  };

  /// What became of a component on some ranks. It has one entry for each group that differs.
  struct candidate {
    std::string component;                         ///< Its name, such as `tcp`.
    verdict::outcome outcome = outcome::declined;  ///< What became of it.
    std::vector<int> ranks;                        ///< Rising.
    std::string why;                               ///< In words, which may change.
    std::string code;                              ///< Stable; empty unless it declined or failed.
    std::string remedy;                            ///< What would let it run, if that is known.

    friend bool operator==(const candidate&, const candidate&) = default;
  };

  /// One kind of component, and all that stood for it.
  struct framework {
    std::string name;                   ///< Such as `transport`.
    bool open = false;                  ///< A closed one has candidates only with `probe.thorough`.
    std::vector<candidate> candidates;  ///< The chosen come first.

    friend bool operator==(const framework&, const framework&) = default;
  };

  /// Ranks that can share memory.
  struct host {
    std::string name;        ///< Its host name.
    std::vector<int> ranks;  ///< Rising.

    friend bool operator==(const host&, const host&) = default;
  };

  std::vector<host> hosts;            ///< In the order of their first ranks.
  std::vector<framework> frameworks;  ///< Open or not.

  friend bool operator==(const verdict&, const verdict&) = default;
};

}  // namespace parley
