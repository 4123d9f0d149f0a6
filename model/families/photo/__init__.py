"""The photo family: frozen DINOv2 features, slots that keep their pixels, a layout decoder and a painter."""
