// The order that streams, events and waits give to work. Where it cannot be seen, more order is assumed, never less:
// all contexts share one legacy stream, and what one host thread has waited for, all have.
#pragma once

#include "checker/operations.h"

namespace cuwhy::checker {

// Work that is ordered as one, such as a graph's.
using Batch = std::shared_ptr<std::vector<Operation>>;

// After the driver has taken work that is not captured.
void note_launch(const LaunchRef& launch, CUstream stream);
void note_transfers(std::span<const Transfer> transfers);
// Launches of one `executable` follow each other.
void note_batch(const Batch& batch, CUstream stream, CUgraphExec executable);
// Before it is made.
void note_free_in_stream(uint64_t address, CUstream stream);
// The stream may wait for anything here, and may tell anyone that it has come this far.
void note_hidden_order(CUstream stream);

// Events that are not noted are taken to be shared with other processes or APIs. Any handle can be forgotten.
void note_private_event(CUevent event);
void forget_handle(const void* handle);
void note_record(CUevent event, CUstream stream);
void note_record_of_all(CUevent event);
void note_stream_waits(CUstream stream, CUevent event);

// These make a call that has waited, unless it says that the work is not ready.
using Wait = std::function<CUresult()>;
CUresult wait_for(CUstream stream, const Wait& call);
CUresult wait_for(CUevent event, const Wait& call);
// Before a call that waits for the whole device.
void note_all_ends();

}  // namespace cuwhy::checker
