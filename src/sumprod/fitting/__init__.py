"""What the learners share: tiles of rows, leaves laid out for the engine, EM and gradients."""
