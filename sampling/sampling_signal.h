#ifndef LIBPROF_SAMPLING_SAMPLING_SIGNAL_H_
#define LIBPROF_SAMPLING_SAMPLING_SIGNAL_H_

#include <csignal>
#include <vector>

#include "absl/status/status.h"
#include "profiler/hooks/hooks.h"

namespace prof {

// The sampling signal, which the host may use too. Our handler stays in place,
// passes on the signals that are not ours, and shows the host the action that
// the host itself set.

// Installs the handler. With 0 it takes SIGURG, or SIGWINCH if the host handles
// only the first: both are ignored by default, so a stray one kills nothing.
absl::Status ClaimSamplingSignal(int requested);
// For when no more of ours can be raised.
void ReleaseSamplingSignal();

// Does nothing if the host uses the signal too, since its own would go.
void DiscardPendingTicks();

// Signal-safe. 0 if there is none.
int SamplingSignal();
bool HostHandlesSignal(int signal);

// The host reads `signals` from a descriptor. Takes ours out of the set, unless
// it can move to another.
void ShieldSignalDescriptor(sigset_t& signals);

// Takes the signal back from a host that set an action unseen, and moves to
// another if the host has come to use this one: the kernel merges two that are
// pending together, so sharing can lose one of the host's.
void MaintainSamplingSignal();

// Hooks for sigaction and its older forms.
std::vector<Hook> SignalActionHooks();

}  // namespace prof

#endif  // LIBPROF_SAMPLING_SAMPLING_SIGNAL_H_
