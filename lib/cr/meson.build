library_sources += files('agent.cpp', 'agent_parking.cpp', 'layer_stack.cpp')
checkpoint_sources += files(
  'coordinator.cpp',
  'guardian.cpp',
  'guardian_checkpoint.cpp',
  'guardian_restart.cpp',
  'launched_job.cpp',
  'lone_job.cpp',
  'parking.cpp',
  'policy.cpp',
  'procession.cpp',
  'state_agent.cpp',
  'state_checkpointer.cpp',
)
