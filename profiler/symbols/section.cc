#include "profiler/symbols/section.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <zlib.h>

#include <algorithm>
#include <string>
#include <utility>

namespace prof {
namespace {

// Names are scattered, so most blocks are read for a few bytes of them.
constexpr uint64_t kBlockBytes = 4096;
// Large enough that zlib stays in its fast loop.
constexpr uint64_t kInflateStepBytes = 64 << 10;
// The longest names of heavily templated code are a tenth of this.
constexpr uint64_t kMaxTextBytes = 1 << 20;

}  // namespace

struct Section::Inflater {
  ~Inflater() { inflateEnd(&stream); }

  z_stream stream{};
  unsigned char input[32 << 10];
  uint64_t consumed = 0;
};

Section::Section() = default;

Section::Section(ReadBytes read, uint64_t offset, uint64_t stored_bytes,
                 uint64_t bytes, Encoding encoding)
    : read_(std::move(read)),
      offset_(offset),
      stored_bytes_(stored_bytes),
      encoding_(encoding) {
  if (bytes == 0) return;
  failed_ = true;
  if (encoding == Encoding::kPlain) {
    loaded_blocks_.resize(bytes / kBlockBytes + 1);
  } else if (bytes > kMaxDecompressedBytes) {
    return;
  }
  // Only what is loaded takes memory, and none of it stays in the host's heap.
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return;
  if (encoding == Encoding::kPlain) madvise(memory, bytes, MADV_NOHUGEPAGE);
  data_ = static_cast<char*>(memory);
  size_ = bytes;
  failed_ = false;
}

Section::~Section() {
  if (data_ != nullptr) munmap(data_, size_);
}

uint64_t Section::Load(uint64_t offset, uint64_t bytes) {
  if (bytes == 0 || offset >= size_ || bytes > size_ - offset) return offset;
  const uint64_t end = offset + bytes;
  if (encoding_ == Encoding::kPlain) {
    const uint64_t last = (end - 1) / kBlockBytes;
    if (!LoadBlocks(offset / kBlockBytes, last)) return offset;
    return std::min(size_, (last + 1) * kBlockBytes);
  }
  if (end > decompressed_bytes_ && !failed_) {
    encoding_ == Encoding::kZlib ? InflateUpTo(end) : DecompressZstd();
    failed_ = end > decompressed_bytes_;
  }
  return std::max(offset, decompressed_bytes_);
}

bool Section::LoadBlocks(uint64_t first, uint64_t last) {
  for (uint64_t block = first; block <= last; ++block) {
    if (loaded_blocks_[block]) continue;
    const uint64_t run = block;
    while (block < last && !loaded_blocks_[block + 1]) ++block;
    const uint64_t start = run * kBlockBytes;
    const uint64_t bytes = std::min(size_, (block + 1) * kBlockBytes) - start;
    if (!read_(offset_ + start, bytes, data_ + start)) {
      failed_ = true;
      return false;
    }
    std::fill_n(loaded_blocks_.begin() + static_cast<ptrdiff_t>(run),
                block - run + 1, true);
    releasable_bytes_ += bytes;
  }
  return true;
}

void Section::Release() {
  if (releasable_bytes_ == 0) return;
  madvise(data_, size_, MADV_DONTNEED);
  loaded_blocks_.assign(loaded_blocks_.size(), false);
  releasable_bytes_ = 0;
}

void Section::InflateUpTo(uint64_t end) {
  if (inflater_ == nullptr) {
    inflater_ = std::make_unique<Inflater>();
    if (inflateInit(&inflater_->stream) != Z_OK) return;
    // The checksum is at the end, which is seldom reached.
    inflateValidate(&inflater_->stream, 0);
  }
  z_stream& stream = inflater_->stream;
  const uint64_t goal = std::min(size_, end + kInflateStepBytes);
  while (decompressed_bytes_ < goal) {
    if (stream.avail_in == 0) {
      const size_t bytes = std::min<uint64_t>(
          sizeof inflater_->input, stored_bytes_ - inflater_->consumed);
      if (!read_(offset_ + inflater_->consumed, bytes, inflater_->input))
        return;
      inflater_->consumed += bytes;
      stream.next_in = inflater_->input;
      stream.avail_in = bytes;
    }
    stream.next_out = reinterpret_cast<Bytef*>(data_ + decompressed_bytes_);
    stream.avail_out = goal - decompressed_bytes_;
    const int result = inflate(&stream, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END) return;
    decompressed_bytes_ = goal - stream.avail_out;
    if (result == Z_STREAM_END) return;
  }
}

// Few files need libzstd, so it is borrowed from the system when one does.
void Section::DecompressZstd() {
  std::string input(stored_bytes_, '\0');
  if (!read_(offset_, input.size(), input.data())) return;
  void* library = dlopen("libzstd.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    dlerror();
    return;
  }
  auto* decompress =
      reinterpret_cast<size_t (*)(void*, size_t, const void*, size_t)>(
          dlsym(library, "ZSTD_decompress"));
  if (decompress &&
      decompress(data_, size_, input.data(), input.size()) == size_) {
    decompressed_bytes_ = size_;
  }
  dlclose(library);
}

bool SectionCursor::Extend(uint64_t bytes) {
  if (bytes <= remaining()) {
    valid_end_ = std::min(end_, section_->Load(offset_, bytes));
    if (offset_ + bytes <= valid_end_) return true;
  }
  Fail();
  return false;
}

void SectionCursor::Limit(uint64_t bytes) {
  if (Extend(bytes)) valid_end_ = end_ = offset_ + bytes;
}

uint64_t SectionCursor::Unsigned(size_t bytes) {
  if (bytes == 4) return Read<uint32_t>();
  if (bytes == 8) return Read<uint64_t>();
  uint64_t value = 0;
  if (bytes > 8) Fail();
  for (size_t i = 0; i < bytes && ok_; ++i)
    value |= uint64_t{Byte()} << (8 * i);
  return value;
}

uint64_t SectionCursor::LongLeb(uint8_t first, bool is_signed) {
  uint64_t value = first & 0x7f;
  uint64_t shift = 7;
  uint8_t byte = first;
  for (; byte & 0x80; shift += 7) {
    byte = Byte();
    if (shift < 64) value |= uint64_t{byte & 0x7fu} << shift;
  }
  if (is_signed && (byte & 0x40) && shift < 64) value |= ~uint64_t{0} << shift;
  return value;
}

std::string_view SectionCursor::Bytes(uint64_t count) {
  if (count == 0 || !Extend(count)) return {};
  offset_ += count;
  return {section_->data() + offset_ - count, count};
}

std::string_view SectionCursor::Text() {
  const uint64_t start = offset_;
  while (offset_ - start < kMaxTextBytes && Need(1)) {
    const char* data = section_->data();
    const void* nul = std::memchr(data + offset_, 0, valid_end_ - offset_);
    if (nul != nullptr) {
      offset_ = static_cast<const char*>(nul) - data + 1;
      return {data + start, offset_ - start - 1};
    }
    offset_ = valid_end_;
  }
  Fail();
  return {};
}

}  // namespace prof
