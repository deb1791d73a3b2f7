#pragma once

#include "parley/buffer.hpp"
#include "parley/diagnostic.hpp"
#include "parley/error.hpp"
#include "parley/future.hpp"
#include "parley/group.hpp"
#include "parley/message.hpp"
#include "parley/options.hpp"
#include "parley/reduction.hpp"
#include "parley/runtime.hpp"
#include "parley/verdict.hpp"
#include "parley/window.hpp"
