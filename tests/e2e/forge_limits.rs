//! Rate limits, renames and errors of git hosts' APIs.
