"""The Gradio page. Each tab is a viewer written in web/, which asks this package for records."""
