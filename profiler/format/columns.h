#ifndef LIBPROF_PROFILER_FORMAT_COLUMNS_H_
#define LIBPROF_PROFILER_FORMAT_COLUMNS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace prof {

// The integers, byte strings and columns that a chunk's payload is made of.

void PutVarint(uint64_t value, std::string& out);
void PutBytes(std::string_view bytes, std::string& out);

// Encodes one field of every row in whichever way is shortest. `left` is the
// column stored before it, or empty for the first of a table, which always
// takes a byte a row: a small file then cannot claim a great many rows.
std::string EncodeColumn(const std::vector<uint64_t>& values,
                         const std::vector<uint64_t>& left);

// `values` comes with the number of rows, and holds the column to the left.
bool DecodeColumn(std::string_view bytes, std::vector<uint64_t>& values);

// After the first failure, everything reads as 0 or empty.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  uint64_t Varint();
  std::string_view Bytes();

  bool ok() const { return ok_; }
  size_t remaining() const { return rest_.size(); }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace prof

#endif  // LIBPROF_PROFILER_FORMAT_COLUMNS_H_
