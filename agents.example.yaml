# yaml-language-server: $schema=docs/agents.schema.json
#
# Two teams in one file.
#
#   omni check --team agents.example.yaml
#   omni run --team agents.example.yaml "Find Portugal's capital, then get one line of Python that prints it"
#   omni run --team agents.example.yaml --agent planner "Find an unhandled error in this project and fix it"

lead: manager

# With no model named, omni picks one for the first provider whose key is set. `--model` also sets it.
# model_config: {provider: openai, model: gpt-5.4-mini}

budget: {model_calls: 300}

agents:
  # A fixed team: each child becomes a tool, delegate_researcher and delegate_coder.
  manager:
    system_instruction: >-
      You manage a researcher and a coder. Get the facts from the researcher first, and only then
      give them to the coder. Answer with the facts and the code.
    tools: []
    sub_agents: [researcher, coder]

  researcher:
    description: Answers one factual question. It does not see your conversation.
    system_instruction: >-
      Answer in a sentence or two. Search the workspace if the question is about it, and say when you are unsure.
    tools: [ls, read_file, glob, grep]

  coder:
    description: Writes a short Python snippet. Give it every fact that it needs.
    system_instruction: You write short Python snippets. Reply with the code only.
    tools: []

  # A lead that describes its own workers. Explorers and reviewers start at once; a builder waits for you.
  planner:
    system_instruction: >-
      Split the task among workers and start the independent ones together. Explorers find things out,
      a builder makes the change, and a reviewer checks it. Read their reports before you answer.
    tools: [files, execute]
    enable_subagents: true
    worker_profiles: [explorer, builder, reviewer]
    governance_config:
      policy:
        ask:
          - rule_id: ask-builders
            capability: subagent.spawn
            target: {resource: builder}
            reason: A builder edits your checkout.
