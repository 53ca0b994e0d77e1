"""Private. Orders steps and places buffers, from sizes, lifetimes and declared overlap. Knows no operator."""
