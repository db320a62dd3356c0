//! Model providers, through rig. Nothing else sees a wire format.
