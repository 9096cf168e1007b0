//! What the daemon forgets when Applications and repositories go.
