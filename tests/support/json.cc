#include "tests/support/json.h"

#include <rapidjson/document.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <stdexcept>

namespace prof {
namespace {

const rapidjson::Value& Unwrap(const void* value) {
  static const rapidjson::Value kNull;
  return value ? *static_cast<const rapidjson::Value*>(value) : kNull;
}

}  // namespace

JsonValue JsonValue::Parse(const std::string& text) {
  auto document = std::make_shared<rapidjson::Document>();
  document->Parse<rapidjson::kParseValidateEncodingFlag>(text.data(),
                                                         text.size());
  if (document->HasParseError()) {
    throw std::runtime_error("not JSON at byte " +
                             std::to_string(document->GetErrorOffset()) + ": " +
                             text.substr(0, 2000));
  }
  JsonValue root;
  root.value_ = static_cast<const rapidjson::Value*>(document.get());
  root.document_ = document;
  return root;
}

JsonValue JsonValue::Child(const void* value) const {
  JsonValue child = *this;
  child.value_ = value;
  return child;
}

JsonValue JsonValue::operator[](const std::string& key) const {
  const rapidjson::Value& value = Unwrap(value_);
  if (!value.IsObject() || !value.HasMember(key.c_str())) return {};
  return Child(&value[key.c_str()]);
}

JsonValue JsonValue::operator[](size_t index) const {
  const rapidjson::Value& value = Unwrap(value_);
  if (!value.IsArray() || index >= value.Size()) return {};
  return Child(&value[static_cast<rapidjson::SizeType>(index)]);
}

JsonValue JsonValue::Find(const std::string& key,
                          const std::string& text) const {
  for (const JsonValue& item : Items()) {
    if (item[key].String() == text) return item;
  }
  return {};
}

std::vector<JsonValue> JsonValue::Items() const {
  std::vector<JsonValue> items;
  const rapidjson::Value& value = Unwrap(value_);
  if (!value.IsArray()) return items;
  for (const auto& item : value.GetArray()) items.push_back(Child(&item));
  return items;
}

std::vector<std::string> JsonValue::Keys() const {
  std::vector<std::string> keys;
  const rapidjson::Value& value = Unwrap(value_);
  if (!value.IsObject()) return keys;
  for (const auto& member : value.GetObject()) {
    keys.emplace_back(member.name.GetString(), member.name.GetStringLength());
  }
  return keys;
}

int64_t JsonValue::Int() const {
  const rapidjson::Value& value = Unwrap(value_);
  return value.IsInt64() ? value.GetInt64() : static_cast<int64_t>(Double());
}

double JsonValue::Double() const {
  return Unwrap(value_).IsNumber() ? Unwrap(value_).GetDouble() : 0;
}

bool JsonValue::Bool() const { return Unwrap(value_).IsTrue(); }

std::string JsonValue::String() const {
  const rapidjson::Value& value = Unwrap(value_);
  if (!value.IsString()) return "";
  return {value.GetString(), value.GetStringLength()};
}

std::string JsonValue::Dump() const {
  rapidjson::StringBuffer buffer;
  rapidjson::Writer<rapidjson::StringBuffer> writer(buffer);
  Unwrap(value_).Accept(writer);
  return buffer.GetString();
}

}  // namespace prof
