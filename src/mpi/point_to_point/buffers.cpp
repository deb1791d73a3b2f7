#include "mpi/point_to_point/buffers.hpp"

#include "mpi/communicators/communicator.hpp"
#include "mpi/point_to_point/request.hpp"
#include "mpi/processes/session.hpp"

namespace parley::mpi {
namespace {

std::mutex orphans_mutex;
std::list<pending> orphans;  // the messages of buffers that have ended

attached_buffer& buffer_of(MPI_Comm comm) { return *communicator_of(comm).peers.own_buffer; }
attached_buffer& buffer_of(MPI_Session session) { return *session_of(session).buffer; }

template <class Count>
void detach_from(attached_buffer& buffer, void* buffer_addr, Count* size) {
  void*& start = at(static_cast<void**>(buffer_addr), "buffer_addr");
  Count& bytes = at(size, "size");
  const attached_buffer::memory given = buffer.detach();
  start = given.start;
  bytes = or_undefined<Count>(given.size);
}

}  // namespace

attached_buffer::~attached_buffer() {
  if (messages_.empty()) return;
  const thread_lock held(orphans_mutex);
  orphans.remove_if(std::mem_fn(&pending::done));
  for (message& each : messages_) orphans.push_back(std::move(each.sent));
}

void attached_buffer::attach(memory given) {
  const thread_lock held(mutex_);
  if (attached_) refuse(MPI_ERR_BUFFER, "a buffer is attached already");
  given.size =
      given.start == MPI_BUFFER_AUTOMATIC ? 0 : not_negative(given.size, "size", MPI_ERR_ARG);
  attached_ = given;
}

attached_buffer::memory attached_buffer::detach() {
  finish_all(take_messages());
  const thread_lock held(mutex_);
  return std::exchange(attached_, std::nullopt).value_or(memory{});
}

bool attached_buffer::send(std::size_t bytes, const std::function<pending()>& start) {
  const thread_lock held(mutex_);
  if (!attached_) return false;
  const auto is_gone = [&](const message& each) {
    if (!each.sent.done()) return false;
    used_ -= each.size;
    each.sent.finish();
    return true;
  };
  const auto fits = [&] {
    return attached_->start == MPI_BUFFER_AUTOMATIC ||
           std::cmp_less_equal(used_ + bytes, attached_->size);
  };
  while (!messages_.empty() && is_gone(messages_.front())) messages_.pop_front();
  if (!fits() && !messages_.empty()) {
    messages_.front().sent.poll();
    messages_.remove_if(is_gone);
  }
  if (!fits())
    refuse(MPI_ERR_BUFFER, "the message has {} bytes, and the attached buffer has {} of {} in use",
           bytes, used_, attached_->size);
  messages_.push_back({start(), bytes});
  used_ += bytes;
  return true;
}

std::vector<pending> attached_buffer::take_messages() {
  const thread_lock held(mutex_);
  std::vector<pending> all;
  for (message& each : std::exchange(messages_, {})) all.push_back(std::move(each.sent));
  used_ = 0;
  return all;
}

attached_buffer& process_buffer() {
  static attached_buffer only;
  return only;
}

void await_buffered_sends() {
  finish_all(process_buffer().take_messages());
  for (const pending& each : std::exchange(orphans, {})) each.finish();
}

extern "C" {

int MPI_Buffer_flush() {
  return guarded(__func__, [] { finish_all(process_buffer().take_messages()); });
}

int MPI_Buffer_iflush(MPI_Request* request) {
  return starting(__func__, MPI_COMM_NULL, request,
                  [] { return process_buffer().take_messages(); });
}

int MPI_Comm_flush_buffer(MPI_Comm comm) {
  return guarded(__func__, comm, [&] { finish_all(buffer_of(comm).take_messages()); });
}

int MPI_Comm_iflush_buffer(MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] { return buffer_of(comm).take_messages(); });
}

int MPI_Session_flush_buffer(MPI_Session session) {
  return guarded(__func__, session, [&] { finish_all(buffer_of(session).take_messages()); });
}

int MPI_Session_iflush_buffer(MPI_Session session, MPI_Request* request) {
  return guarded(__func__, session, [&] {
    MPI_Request& result = at(request, "request");
    result = request_for(buffer_of(session).take_messages(), MPI_COMM_NULL);
  });
}

}  // extern "C"
}  // namespace parley::mpi

#define COUNTED_CALLS "mpi/point_to_point/buffers.inc"
#include "mpi/both_widths.inc"
