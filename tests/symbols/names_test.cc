#include "profiler/symbols/names.h"

#include <utility>

#include "gtest/gtest.h"

namespace prof {
namespace {

TEST(Names, DemanglesOnlyMangledNames) {
  EXPECT_EQ(Demangle("_Z4axpyIfEvPT_i"), "void axpy<float>(float*, int)");
  for (const char* plain : {"", "f", "i", "main", "_Z", "_Z9short"}) {
    EXPECT_EQ(Demangle(plain), plain);
  }
}

TEST(Names, FunctionsLoseSignaturesAndCloneSuffixes) {
  for (const auto& [symbol, name] : {
           std::pair{"work.constprop.0.isra.0", "work"},
           {"work.cold", "work"},
           {"main._omp_fn.0.cold", "main._omp_fn.0"},
           {"runtime.mallocgc", "runtime.mallocgc"},
           {"memcpy@@GLIBC_2.14", "memcpy"},
           {"_ZN2ns3addIiEET_S1_.isra.0", "ns::add<int>"},
           {"_ZN12_GLOBAL__N_14stepEv.llvm.123", "(anonymous namespace)::step"},
           {"_Z1fIiEN12_GLOBAL__N_11AEv", "f<int>"},
           {"_ZNKSt6vectorIiSaIiEEixEm",
            "std::vector<int, std::allocator<int> >::operator[]"},
           {"_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()"},
           {"_ZZNK1A3runEiENKUlvE0_clEv", "A::run::{lambda()#2}::operator()"},
           {"_ZlsI1AER1BS2_T_", "operator<< <A>"},
           {"_ZN1AltERKS_", "A::operator<"},
           {"_ZN1AptEv", "A::operator->"},
           {"_ZN1ApLEi", "A::operator+="},
           {"_ZNK1AcvPKcEv", "A::operator char const*"},
           {"_Znam", "operator new[]"},
           {"_ZN1AD2Ev", "A::~A"},
           {"_Z4nameB5cxx11v", "name"},
           {"_Z4pickIiEPFviET_", "pick<int>"},
           {"_Z3sumIiEDTplfp_fp_ET_", "sum<int>"},
           {"_ZNSt8functionIFviEE4swapERS1_",
            "std::function<void (int)>::swap"},
           {"_ZThn8_N1A1fEv", "non-virtual thunk to A::f"},
           {"_Z9operatorsv", "operators"},
           {"_Z1fI11my_operatorEvi", "f<my_operator>"},
       }) {
    EXPECT_EQ(FunctionName(symbol), name);
  }
}

TEST(Names, HugeNamesAreShortened) {
  // Each argument is a pair of the one before: 2^34 of the first in all.
  std::string doubling = "_Z1f1A1PIS_S_E";
  for (const char c : std::string("123456789ABCDEFGHIJKLMNOPQRSTUVWXY")) {
    doubling += {'S', '0', '_', 'I', 'S', c, '_', 'S', c, '_', 'E'};
  }
  EXPECT_EQ(FunctionName(doubling), "f");
  EXPECT_EQ(FunctionName("_Z4wide" + std::string(3000, 'i')), "wide");
}

}  // namespace

}  // namespace prof
