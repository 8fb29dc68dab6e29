// How a template is written.
