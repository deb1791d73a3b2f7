#pragma once

#include "parley/allocator.hpp"
#include "parley/buffer.hpp"
#include "parley/counters.hpp"
#include "parley/device_view.hpp"
#include "parley/diagnostic.hpp"
#include "parley/error.hpp"
#include "parley/function.hpp"
#include "parley/future.hpp"
#include "parley/group.hpp"
#include "parley/hold_functions.hpp"
#include "parley/message.hpp"
#include "parley/options.hpp"
#include "parley/placement.hpp"
#include "parley/promise.hpp"
#include "parley/recovery.hpp"
#include "parley/reduction.hpp"
#include "parley/runtime.hpp"
#include "parley/shared_future.hpp"
#include "parley/stream.hpp"
#include "parley/strided.hpp"
#include "parley/task.hpp"
#include "parley/task_pool.hpp"
#include "parley/timer.hpp"
#include "parley/trace.hpp"
#include "parley/verdict.hpp"
#include "parley/when.hpp"
#include "parley/window.hpp"

/// Everything of Parley. What is in `parley::detail` is not for programs, and what is in
/// `parley::experimental` may still change.
namespace parley {}
