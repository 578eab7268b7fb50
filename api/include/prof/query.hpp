#ifndef PROF_QUERY_HPP_
#define PROF_QUERY_HPP_

#include <memory>

#include "prof/query.h"

namespace prof {
inline namespace v1 {

// Owns a prof_profile.
class Profile {
 public:
  Profile() = default;
  explicit Profile(prof_profile* owned) : profile_(owned, prof_profile_free) {}

  explicit operator bool() const { return profile_ != nullptr; }
  const prof_profile* get() const { return profile_.get(); }

 private:
  std::shared_ptr<prof_profile> profile_;
};

}  // namespace v1
}  // namespace prof

#endif  // PROF_QUERY_HPP_
