//! Odd paths and texts, and input past a limit.
