//! What real registries and token services do that the specification leaves open.
