library_sources += files('image_agent.cpp', 'image_checkpointer.cpp')
