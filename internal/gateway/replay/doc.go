// Package replay makes evidence that no user pays for. It keeps a Sample of the reads that a service has
// answered well, sends each to the canary and to the old version, and judges how the answers differ.
//
// One difference proves nothing, so it opens a trial, in which the same request is put to both again.
// If the versions are alike, a difference is as likely to go either way each time, whichever request was
// chosen and why. A symptom is proved once it has gone against the canary far more often than chance allows,
// and for longer than a stall lasts.
//
// The requests hold users' credentials. Nothing here is stored or logged, and a finding names only routes,
// kinds of response and fields.
package replay
