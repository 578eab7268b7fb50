#include "api/recording/file_sink.h"

#include <new>
#include <utility>

#include "profiler/format/writer.h"

namespace prof {
absl::StatusOr<std::unique_ptr<FileSink>> FileSink::Open(
    const Settings& settings, uint64_t run_id) {
  std::unique_ptr<FileSink> sink(new FileSink);
  sink->max_waiting_bytes_ = settings.memory_bytes / 16;
  auto thread =
      OwnThread::Start("prof-writer", OwnThread::Descriptors::kPrivate,
                       [self = sink.get(), settings, run_id] {
                         try {
                           self->Serve(settings, run_id);
                         } catch (const std::bad_alloc&) {
                           const std::lock_guard lock(self->mutex_);
                           self->status_ = absl::Status(
                               absl::StatusCode::kResourceExhausted, "");
                           self->closing_ = true;
                           self->changed_.notify_all();
                         }
                       });
  if (!thread.ok()) return thread.status();
  sink->thread_ = std::move(*thread);
  if (absl::Status opened = sink->Sync(); !opened.ok()) return opened;
  return sink;
}

FileSink::~FileSink() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  thread_.reset();
}

void FileSink::Serve(const Settings& settings, uint64_t run_id) {
  absl::StatusOr<RecordingWriter> writer =
      RecordingWriter::Open(settings.output, run_id, settings.max_file_bytes);
  std::unique_lock lock(mutex_);
  status_ = writer.status();
  opening_ = false;
  while (true) {
    changed_.notify_all();
    changed_.wait(lock, [&] { return closing_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    const std::shared_ptr<const Chunk> chunk = waiting_.front();
    lock.unlock();
    const absl::Status written = writer->Append(chunk->bytes);
    lock.lock();
    status_.Update(written);
    if (!written.ok()) ++lost_chunks_;
    waiting_bytes_ -= chunk->bytes.size();
    waiting_.pop_front();
  }
}

void FileSink::Append(std::shared_ptr<const Chunk> chunk, bool essential) {
  const std::lock_guard lock(mutex_);
  if (closing_ || (!essential && waiting_bytes_ > max_waiting_bytes_)) {
    ++lost_chunks_;
    return;
  }
  waiting_bytes_ += chunk->bytes.size();
  waiting_.push_back(std::move(chunk));
  changed_.notify_all();
}

absl::Status FileSink::Sync() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock,
                [&] { return closing_ || (!opening_ && waiting_.empty()); });
  return status_;
}

int64_t FileSink::TakeLostChunks() {
  const std::lock_guard lock(mutex_);
  return std::exchange(lost_chunks_, 0);
}

}  // namespace prof
