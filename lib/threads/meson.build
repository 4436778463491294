# All the code that more than one of an application's threads runs.
threads_sources = files(
  '../io/background_loop.cpp',
  'call_queue.cpp',
  'engine.cpp',
  'muster.cpp',
  'threaded_node.cpp',
)
