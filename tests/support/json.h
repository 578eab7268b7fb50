#ifndef LIBPROF_TESTS_SUPPORT_JSON_H_
#define LIBPROF_TESTS_SUPPORT_JSON_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace prof {

// A read-only JSON value. What is absent reads as 0, "" or no items, as a
// metric that is zero may be left out.
//
//   int64_t cpu_ns = report["totals"]["cpu"].Int();
//   JsonValue worker = report["threads"].Find("name", "worker");
class JsonValue {
 public:
  // Throws if `text` is not JSON.
  static JsonValue Parse(const std::string& text);

  bool exists() const { return node_ != nullptr; }
  JsonValue operator[](const std::string& key) const;
  JsonValue operator[](size_t index) const;
  // The first item of an array whose member `key` is the string `text`.
  JsonValue Find(const std::string& key, const std::string& text) const;

  std::vector<JsonValue> Items() const;
  std::vector<std::string> Keys() const;
  int64_t Int() const;
  double Double() const;
  bool Bool() const;
  std::string String() const;
  // As JSON text.
  std::string Dump() const;

 private:
  struct Node;
  class Builder;

  std::shared_ptr<Node> node_;
};

}  // namespace prof

#endif  // LIBPROF_TESTS_SUPPORT_JSON_H_
