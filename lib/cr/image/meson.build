library_sources += files('image_checkpointer.cpp')
