// Keeps a library usable until its process is gone.
//
// A program may end its runtime from an exit handler or a static destructor, or exit while Parley's
// threads run. By then `exit` would have destroyed the calling thread's thread-locals, and the
// statics that were made after the handler was registered. So each of Parley's libraries and
// modules is linked with these two in place of the functions that register such destructors.
#include <pthread.h>

#include <memory>

namespace {

using destructor = void (*)(void*);

struct thread_local_object {
  destructor destroy;
  void* object;
  thread_local_object* older;
};

void destroy_thread_locals(void* newest) {
  for (auto* next = static_cast<thread_local_object*>(newest); next != nullptr;) {
    const std::unique_ptr<thread_local_object> each(next);
    next = each->older;
    each->destroy(each->object);
  }
}

}  // namespace

extern "C" {

int __real___cxa_atexit(destructor destroy, void* object, void* library);

// `std::ios_base::Init::~Init`. Each file that includes <iostream> has such an object, and the last
// one of the process to end flushes `std::cout`.
[[gnu::weak]] void release_standard_streams(void*) asm("_ZNSt8ios_base4InitD1Ev");

/// Statics are never destroyed.
[[gnu::visibility("hidden")]] int __wrap___cxa_atexit(destructor destroy, void* object,
                                                      void* library) {
  return destroy == release_standard_streams ? __real___cxa_atexit(destroy, object, library) : 0;
}

/// Thread-locals are destroyed when their thread ends, after the program's own, and not by `exit`.
[[gnu::visibility("hidden")]] int __wrap___cxa_thread_atexit(destructor destroy, void* object,
                                                             void* /*library*/) {
  static pthread_key_t key;
  static const int refusal = pthread_key_create(&key, destroy_thread_locals);
  if (refusal != 0) return refusal;
  auto* const older = static_cast<thread_local_object*>(pthread_getspecific(key));
  return pthread_setspecific(key, new thread_local_object{destroy, object, older});
}

}  // extern "C"
