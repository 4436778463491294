library_sources += files(
  'agent.cpp',
  'agent_parking.cpp',
  'checkpointers/criu.cpp',
  'client.cpp',
  'image_agent.cpp',
  'layer_stack.cpp',
)
checkpoint_sources += files(
  'checkpointers.cpp',
  'checkpointers/state.cpp',
  'coordinator.cpp',
  'guardian.cpp',
  'guardian_checkpoint.cpp',
  'guardian_restart.cpp',
  'launched_job.cpp',
  'lone_job.cpp',
  'parking.cpp',
  'policy.cpp',
  'procession.cpp',
  'protected_state.cpp',
  'state_agent.cpp',
)
