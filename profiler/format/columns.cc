#include "profiler/format/columns.h"

#include <algorithm>

namespace prof {
namespace {

enum Encoding : uint8_t { kConstant, kFromRowAbove, kFromColumnLeft };

uint64_t ZigZag(uint64_t difference) {
  return difference << 1 ^ (0 - (difference >> 63));
}

uint64_t UnZigZag(uint64_t coded) { return coded >> 1 ^ (0 - (coded & 1)); }

size_t VarintBytes(uint64_t value) {
  return (70 - __builtin_clzll(value | 1)) / 7;
}

}  // namespace

void PutVarint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

void PutBytes(std::string_view bytes, std::string& out) {
  PutVarint(bytes.size(), out);
  out += bytes;
}

std::string EncodeColumn(const std::vector<uint64_t>& values,
                         const std::vector<uint64_t>& left) {
  std::string out;
  if (!left.empty() &&
      std::equal(values.begin() + 1, values.end(), values.begin())) {
    out += static_cast<char>(kConstant);
    PutVarint(ZigZag(values[0]), out);
    return out;
  }
  size_t bytes_from_above = 0;
  size_t bytes_from_left = 0;
  for (size_t i = 1; i < left.size(); ++i) {
    bytes_from_above += VarintBytes(ZigZag(values[i] - values[i - 1]));
    bytes_from_left += VarintBytes(ZigZag(values[i] - left[i]));
  }
  const bool from_left = bytes_from_left < bytes_from_above;
  out += static_cast<char>(from_left ? kFromColumnLeft : kFromRowAbove);
  uint64_t above = 0;
  for (size_t i = 0; i < values.size(); above = values[i++]) {
    PutVarint(ZigZag(values[i] - (from_left ? left[i] : above)), out);
  }
  return out;
}

bool DecodeColumn(std::string_view bytes, std::vector<uint64_t>& values) {
  ByteReader reader(bytes);
  const uint64_t encoding = reader.Varint();
  if (encoding == kConstant) {
    std::fill(values.begin(), values.end(), UnZigZag(reader.Varint()));
  } else if (encoding == kFromRowAbove) {
    uint64_t above = 0;
    for (uint64_t& value : values) value = above += UnZigZag(reader.Varint());
  } else if (encoding == kFromColumnLeft) {
    for (uint64_t& value : values) value += UnZigZag(reader.Varint());
  } else {
    return false;
  }
  return reader.ok() && reader.remaining() == 0;
}

uint64_t ByteReader::Varint() {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  ok_ = false;
  rest_ = {};
  return 0;
}

std::string_view ByteReader::Bytes() {
  const uint64_t size = Varint();
  if (size > rest_.size()) {
    ok_ = false;
    rest_ = {};
    return {};
  }
  const std::string_view bytes = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return bytes;
}

}  // namespace prof
