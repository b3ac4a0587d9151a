"""The compiled collapsed Gibbs step, on a tree that grows and shrinks in place."""
