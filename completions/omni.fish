# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_omni_global_optspecs
    string join \n h/help V/version
end

function __fish_omni_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_omni_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_omni_using_subcommand
    set -l cmd (__fish_omni_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c omni -n "__fish_omni_needs_command" -s h -l help -d 'Print help'
complete -c omni -n "__fish_omni_needs_command" -s V -l version -d 'Print version'
complete -c omni -n "__fish_omni_needs_command" -f -a "run" -d 'Give a task to the team\'s lead, and print its answer'
complete -c omni -n "__fish_omni_needs_command" -f -a "map" -d 'Run one agent for each item, in parallel'
complete -c omni -n "__fish_omni_needs_command" -f -a "program" -d 'Run a script that calls agents, as one run that can be resumed'
complete -c omni -n "__fish_omni_needs_command" -f -a "trace" -d 'Show who did what in a run and its children, and what it cost'
complete -c omni -n "__fish_omni_needs_command" -f -a "runs" -d 'List the runs in this workspace, newest first'
complete -c omni -n "__fish_omni_needs_command" -f -a "status" -d 'Show where a run stands'
complete -c omni -n "__fish_omni_needs_command" -f -a "wait" -d 'Follow runs for as long as a process drives them, and print their results'
complete -c omni -n "__fish_omni_needs_command" -f -a "messages" -d 'Print a run\'s conversation'
complete -c omni -n "__fish_omni_needs_command" -f -a "approvals" -d 'List the calls that wait for a person'
complete -c omni -n "__fish_omni_needs_command" -f -a "approve" -d 'Approve a call that waits, or all that a run waits on'
complete -c omni -n "__fish_omni_needs_command" -f -a "deny" -d 'Deny a call that waits, or all that a run waits on'
complete -c omni -n "__fish_omni_needs_command" -f -a "resume" -d 'Continue a paused or interrupted run where it stopped'
complete -c omni -n "__fish_omni_needs_command" -f -a "cancel" -d 'Stop a run and its children for good'
complete -c omni -n "__fish_omni_needs_command" -f -a "steer" -d 'Add a message to a run, before its next step'
complete -c omni -n "__fish_omni_needs_command" -f -a "diff" -d 'Show what a run changed, as a patch'
complete -c omni -n "__fish_omni_needs_command" -f -a "merge" -d 'Apply the changes in a run\'s worktree to the workspace'
complete -c omni -n "__fish_omni_needs_command" -f -a "undo" -d 'Take back what a run changed'
complete -c omni -n "__fish_omni_needs_command" -f -a "redo" -d 'Put back what `omni undo` took away'
complete -c omni -n "__fish_omni_needs_command" -f -a "publish" -d 'Push a worktree\'s branch, and print the clone URL'
complete -c omni -n "__fish_omni_needs_command" -f -a "init" -d 'Write a team file to start from'
complete -c omni -n "__fish_omni_needs_command" -f -a "check" -d 'Validate the team file, and show each agent\'s model, tools and rules'
complete -c omni -n "__fish_omni_needs_command" -f -a "trust" -d 'Accept the programs, endpoints and permissions in this workspace\'s team file'
complete -c omni -n "__fish_omni_needs_command" -f -a "serve" -d 'Serve the HTTP API on loopback'
complete -c omni -n "__fish_omni_needs_command" -f -a "prune" -d 'Remove old finished runs, of every workspace'
complete -c omni -n "__fish_omni_needs_command" -f -a "completions" -d 'Print completions for a shell'
complete -c omni -n "__fish_omni_needs_command" -f -a "man" -d 'Print the man page'
complete -c omni -n "__fish_omni_using_subcommand run" -l team -d 'The team file [default: the nearest agents.yaml, else the built-in team]' -r -F
complete -c omni -n "__fish_omni_using_subcommand run" -l agent -d 'The agent or profile to run [default: the lead]' -r
complete -c omni -n "__fish_omni_using_subcommand run" -l model -d 'The team\'s default model [default: $OMNI_MODEL]' -r
complete -c omni -n "__fish_omni_using_subcommand run" -s C -d 'The workspace [default: the current folder]' -r -f -a "(__fish_complete_directories)"
complete -c omni -n "__fish_omni_using_subcommand run" -l chat -d 'Go on with this conversation, as a new run' -r
complete -c omni -n "__fish_omni_using_subcommand run" -s j -l jobs -d 'How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]' -r
complete -c omni -n "__fish_omni_using_subcommand run" -l approvals -d 'What to do when the policy asks [default: ask at a terminal, else pause]' -r -f -a "ask\t'Prompt at the terminal'
pause\t'Do all that can be done, then pause'
approve\t'Approve everything but commands without a sandbox'
deny\t'Deny everything'"
complete -c omni -n "__fish_omni_using_subcommand run" -l budget -d 'Limit model_cost_usd, model_tokens, model_calls, tool_calls or subagent_runs for the whole family' -r
complete -c omni -n "__fish_omni_using_subcommand run" -l timeout -d 'Stop after this much work, as in 90s, 10m or 2h; the run can be resumed' -r
complete -c omni -n "__fish_omni_using_subcommand run" -l schema -d 'Hold the answer to this schema: JSON Schema or the short form, in JSON or YAML' -r -F
complete -c omni -n "__fish_omni_using_subcommand run" -l verify -d 'Accept the work only once this command passes' -r
complete -c omni -n "__fish_omni_using_subcommand run" -l attempts -d 'The total number of tries' -r
complete -c omni -n "__fish_omni_using_subcommand run" -l backoff -d 'The first pause between tries, and the longest [default: 2s,30s]' -r
complete -c omni -n "__fish_omni_using_subcommand run" -l worktree -d 'Work in the git worktree <repo>-NAME, on the branch NAME' -r
complete -c omni -n "__fish_omni_using_subcommand run" -l tag -d 'Record a tag in the trace' -r
complete -c omni -n "__fish_omni_using_subcommand run" -l provenance -d 'Record where the task came from' -r
complete -c omni -n "__fish_omni_using_subcommand run" -l continue -d 'Go on with the conversation of the last run'
complete -c omni -n "__fish_omni_using_subcommand run" -l no-stdin -d 'Leave stdin unread'
complete -c omni -n "__fish_omni_using_subcommand run" -l detach -d 'Go on in the background, and print the run\'s id'
complete -c omni -n "__fish_omni_using_subcommand run" -l json -d 'Print the result as JSON'
complete -c omni -n "__fish_omni_using_subcommand run" -l events -d 'Print events as JSON Lines while they happen, then the result'
complete -c omni -n "__fish_omni_using_subcommand run" -s q -l quiet -d 'Show no progress'
complete -c omni -n "__fish_omni_using_subcommand run" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c omni -n "__fish_omni_using_subcommand map" -l item-timeout -d 'Fail an item that has worked for this long' -r
complete -c omni -n "__fish_omni_using_subcommand map" -l min-coverage -d 'The fraction of items that must have a result' -r
complete -c omni -n "__fish_omni_using_subcommand map" -l team -d 'The team file [default: the nearest agents.yaml, else the built-in team]' -r -F
complete -c omni -n "__fish_omni_using_subcommand map" -l agent -d 'The agent or profile to run [default: the lead]' -r
complete -c omni -n "__fish_omni_using_subcommand map" -l model -d 'The team\'s default model [default: $OMNI_MODEL]' -r
complete -c omni -n "__fish_omni_using_subcommand map" -s C -d 'The workspace [default: the current folder]' -r -f -a "(__fish_complete_directories)"
complete -c omni -n "__fish_omni_using_subcommand map" -s j -l jobs -d 'How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]' -r
complete -c omni -n "__fish_omni_using_subcommand map" -l approvals -d 'What to do when the policy asks [default: ask at a terminal, else pause]' -r -f -a "ask\t'Prompt at the terminal'
pause\t'Do all that can be done, then pause'
approve\t'Approve everything but commands without a sandbox'
deny\t'Deny everything'"
complete -c omni -n "__fish_omni_using_subcommand map" -l budget -d 'Limit model_cost_usd, model_tokens, model_calls, tool_calls or subagent_runs for the whole family' -r
complete -c omni -n "__fish_omni_using_subcommand map" -l timeout -d 'Stop after this much work, as in 90s, 10m or 2h; the run can be resumed' -r
complete -c omni -n "__fish_omni_using_subcommand map" -l schema -d 'Hold the answer to this schema: JSON Schema or the short form, in JSON or YAML' -r -F
complete -c omni -n "__fish_omni_using_subcommand map" -l verify -d 'Accept the work only once this command passes' -r
complete -c omni -n "__fish_omni_using_subcommand map" -l attempts -d 'The total number of tries' -r
complete -c omni -n "__fish_omni_using_subcommand map" -l backoff -d 'The first pause between tries, and the longest [default: 2s,30s]' -r
complete -c omni -n "__fish_omni_using_subcommand map" -l worktree -d 'Work in the git worktree <repo>-NAME, on the branch NAME' -r
complete -c omni -n "__fish_omni_using_subcommand map" -l tag -d 'Record a tag in the trace' -r
complete -c omni -n "__fish_omni_using_subcommand map" -l provenance -d 'Record where the task came from' -r
complete -c omni -n "__fish_omni_using_subcommand map" -l jsonl -d 'Each item is JSON, and {field} in the template names one of its fields'
complete -c omni -n "__fish_omni_using_subcommand map" -l detach -d 'Go on in the background, and print the run\'s id'
complete -c omni -n "__fish_omni_using_subcommand map" -l json -d 'Print the result as JSON'
complete -c omni -n "__fish_omni_using_subcommand map" -l events -d 'Print events as JSON Lines while they happen, then the result'
complete -c omni -n "__fish_omni_using_subcommand map" -s q -l quiet -d 'Show no progress'
complete -c omni -n "__fish_omni_using_subcommand map" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c omni -n "__fish_omni_using_subcommand program" -l team -d 'The team file [default: the nearest agents.yaml, else the built-in team]' -r -F
complete -c omni -n "__fish_omni_using_subcommand program" -l model -d 'The team\'s default model [default: $OMNI_MODEL]' -r
complete -c omni -n "__fish_omni_using_subcommand program" -s C -d 'The workspace [default: the current folder]' -r -f -a "(__fish_complete_directories)"
complete -c omni -n "__fish_omni_using_subcommand program" -s j -l jobs -d 'How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]' -r
complete -c omni -n "__fish_omni_using_subcommand program" -l approvals -d 'What to do when the policy asks [default: ask at a terminal, else pause]' -r -f -a "ask\t'Prompt at the terminal'
pause\t'Do all that can be done, then pause'
approve\t'Approve everything but commands without a sandbox'
deny\t'Deny everything'"
complete -c omni -n "__fish_omni_using_subcommand program" -l budget -d 'Limit model_cost_usd, model_tokens, model_calls, tool_calls or subagent_runs for the whole family' -r
complete -c omni -n "__fish_omni_using_subcommand program" -l timeout -d 'Stop after this much work, as in 90s, 10m or 2h; the run can be resumed' -r
complete -c omni -n "__fish_omni_using_subcommand program" -l tag -d 'Record a tag in the trace' -r
complete -c omni -n "__fish_omni_using_subcommand program" -l provenance -d 'Record where the task came from' -r
complete -c omni -n "__fish_omni_using_subcommand program" -l agent -d 'The agent for an `omni run` or `omni map` that names none [default: the lead]' -r
complete -c omni -n "__fish_omni_using_subcommand program" -l no-stdin -d 'Leave stdin unread, and give the script none'
complete -c omni -n "__fish_omni_using_subcommand program" -l detach -d 'Go on in the background, and print the run\'s id'
complete -c omni -n "__fish_omni_using_subcommand program" -l json -d 'Print the result as JSON'
complete -c omni -n "__fish_omni_using_subcommand program" -l events -d 'Print events as JSON Lines while they happen, then the result'
complete -c omni -n "__fish_omni_using_subcommand program" -s q -l quiet -d 'Show no progress'
complete -c omni -n "__fish_omni_using_subcommand program" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c omni -n "__fish_omni_using_subcommand trace" -l html -d 'Write a timeline that opens in a browser, offline' -r -F
complete -c omni -n "__fish_omni_using_subcommand trace" -s C -d 'The workspace in which to look for `last`' -r -F
complete -c omni -n "__fish_omni_using_subcommand trace" -l steps -d 'Add every step and call, with its outcome and who allowed it'
complete -c omni -n "__fish_omni_using_subcommand trace" -l json -d 'Print the family and its trajectory as JSON'
complete -c omni -n "__fish_omni_using_subcommand trace" -s h -l help -d 'Print help'
complete -c omni -n "__fish_omni_using_subcommand runs" -s n -l limit -d 'How many to list' -r
complete -c omni -n "__fish_omni_using_subcommand runs" -s C -d 'The workspace [default: the current folder]' -r -F
complete -c omni -n "__fish_omni_using_subcommand runs" -l all -d 'List the runs of every workspace'
complete -c omni -n "__fish_omni_using_subcommand runs" -l json -d 'Print an array of status objects'
complete -c omni -n "__fish_omni_using_subcommand runs" -s h -l help -d 'Print help'
complete -c omni -n "__fish_omni_using_subcommand status" -s C -d 'The workspace that `last` refers to' -r -F
complete -c omni -n "__fish_omni_using_subcommand status" -l json -d 'Print the status object'
complete -c omni -n "__fish_omni_using_subcommand status" -s h -l help -d 'Print help'
complete -c omni -n "__fish_omni_using_subcommand wait" -s C -d 'The workspace that `last` refers to' -r -F
complete -c omni -n "__fish_omni_using_subcommand wait" -l timeout -d 'Stop waiting after this long, and exit 5; the runs go on' -r
complete -c omni -n "__fish_omni_using_subcommand wait" -l json -d 'Print the result as JSON'
complete -c omni -n "__fish_omni_using_subcommand wait" -l events -d 'Print events as JSON Lines while they happen, then the result'
complete -c omni -n "__fish_omni_using_subcommand wait" -s q -l quiet -d 'Show no progress'
complete -c omni -n "__fish_omni_using_subcommand wait" -s h -l help -d 'Print help'
complete -c omni -n "__fish_omni_using_subcommand messages" -s C -d 'The workspace that `last` refers to' -r -F
complete -c omni -n "__fish_omni_using_subcommand messages" -l json -d 'Print an array of messages'
complete -c omni -n "__fish_omni_using_subcommand messages" -s h -l help -d 'Print help'
complete -c omni -n "__fish_omni_using_subcommand approvals" -s C -d 'The workspace that `last` refers to' -r -F
complete -c omni -n "__fish_omni_using_subcommand approvals" -l json -d 'Print an array of approvals'
complete -c omni -n "__fish_omni_using_subcommand approvals" -s h -l help -d 'Print help'
complete -c omni -n "__fish_omni_using_subcommand approve" -l arguments -d 'Make the call with these arguments in place of the model\'s' -r
complete -c omni -n "__fish_omni_using_subcommand approve" -s C -d 'The workspace that `last` refers to' -r -F
complete -c omni -n "__fish_omni_using_subcommand approve" -l note -d 'Why; the model is told the reason for a denial' -r
complete -c omni -n "__fish_omni_using_subcommand approve" -l approver -d 'Who decides, for the trace [default: your user name]' -r
complete -c omni -n "__fish_omni_using_subcommand approve" -s j -l jobs -d 'How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]' -r
complete -c omni -n "__fish_omni_using_subcommand approve" -l approvals -d 'What to do when the policy asks [default: ask at a terminal, else pause]' -r -f -a "ask\t'Prompt at the terminal'
pause\t'Do all that can be done, then pause'
approve\t'Approve everything but commands without a sandbox'
deny\t'Deny everything'"
complete -c omni -n "__fish_omni_using_subcommand approve" -l budget -d 'Limit model_cost_usd, model_tokens, model_calls, tool_calls or subagent_runs for the whole family' -r
complete -c omni -n "__fish_omni_using_subcommand approve" -l timeout -d 'Stop after this much work, as in 90s, 10m or 2h; the run can be resumed' -r
complete -c omni -n "__fish_omni_using_subcommand approve" -l resume -d 'Then continue the run, as `omni resume` does'
complete -c omni -n "__fish_omni_using_subcommand approve" -l accept-changes -d 'Go on although files that the run changed have since changed in some other way'
complete -c omni -n "__fish_omni_using_subcommand approve" -l restore -d 'Put the run\'s changes back, as in a fresh clone, into a checkout that has been reset'
complete -c omni -n "__fish_omni_using_subcommand approve" -l detach -d 'Go on in the background, and print the run\'s id'
complete -c omni -n "__fish_omni_using_subcommand approve" -l json -d 'Print the result as JSON'
complete -c omni -n "__fish_omni_using_subcommand approve" -l events -d 'Print events as JSON Lines while they happen, then the result'
complete -c omni -n "__fish_omni_using_subcommand approve" -s q -l quiet -d 'Show no progress'
complete -c omni -n "__fish_omni_using_subcommand approve" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c omni -n "__fish_omni_using_subcommand deny" -s C -d 'The workspace that `last` refers to' -r -F
complete -c omni -n "__fish_omni_using_subcommand deny" -l note -d 'Why; the model is told the reason for a denial' -r
complete -c omni -n "__fish_omni_using_subcommand deny" -l approver -d 'Who decides, for the trace [default: your user name]' -r
complete -c omni -n "__fish_omni_using_subcommand deny" -s j -l jobs -d 'How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]' -r
complete -c omni -n "__fish_omni_using_subcommand deny" -l approvals -d 'What to do when the policy asks [default: ask at a terminal, else pause]' -r -f -a "ask\t'Prompt at the terminal'
pause\t'Do all that can be done, then pause'
approve\t'Approve everything but commands without a sandbox'
deny\t'Deny everything'"
complete -c omni -n "__fish_omni_using_subcommand deny" -l budget -d 'Limit model_cost_usd, model_tokens, model_calls, tool_calls or subagent_runs for the whole family' -r
complete -c omni -n "__fish_omni_using_subcommand deny" -l timeout -d 'Stop after this much work, as in 90s, 10m or 2h; the run can be resumed' -r
complete -c omni -n "__fish_omni_using_subcommand deny" -l resume -d 'Then continue the run, as `omni resume` does'
complete -c omni -n "__fish_omni_using_subcommand deny" -l accept-changes -d 'Go on although files that the run changed have since changed in some other way'
complete -c omni -n "__fish_omni_using_subcommand deny" -l restore -d 'Put the run\'s changes back, as in a fresh clone, into a checkout that has been reset'
complete -c omni -n "__fish_omni_using_subcommand deny" -l detach -d 'Go on in the background, and print the run\'s id'
complete -c omni -n "__fish_omni_using_subcommand deny" -l json -d 'Print the result as JSON'
complete -c omni -n "__fish_omni_using_subcommand deny" -l events -d 'Print events as JSON Lines while they happen, then the result'
complete -c omni -n "__fish_omni_using_subcommand deny" -s q -l quiet -d 'Show no progress'
complete -c omni -n "__fish_omni_using_subcommand deny" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c omni -n "__fish_omni_using_subcommand resume" -s j -l jobs -d 'How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]' -r
complete -c omni -n "__fish_omni_using_subcommand resume" -l approvals -d 'What to do when the policy asks [default: ask at a terminal, else pause]' -r -f -a "ask\t'Prompt at the terminal'
pause\t'Do all that can be done, then pause'
approve\t'Approve everything but commands without a sandbox'
deny\t'Deny everything'"
complete -c omni -n "__fish_omni_using_subcommand resume" -l budget -d 'Limit model_cost_usd, model_tokens, model_calls, tool_calls or subagent_runs for the whole family' -r
complete -c omni -n "__fish_omni_using_subcommand resume" -l timeout -d 'Stop after this much work, as in 90s, 10m or 2h; the run can be resumed' -r
complete -c omni -n "__fish_omni_using_subcommand resume" -s C -d 'Where the workspace is now, if it has moved' -r -F
complete -c omni -n "__fish_omni_using_subcommand resume" -l accept-changes -d 'Go on although files that the run changed have since changed in some other way'
complete -c omni -n "__fish_omni_using_subcommand resume" -l restore -d 'Put the run\'s changes back, as in a fresh clone, into a checkout that has been reset'
complete -c omni -n "__fish_omni_using_subcommand resume" -l detach -d 'Go on in the background, and print the run\'s id'
complete -c omni -n "__fish_omni_using_subcommand resume" -l json -d 'Print the result as JSON'
complete -c omni -n "__fish_omni_using_subcommand resume" -l events -d 'Print events as JSON Lines while they happen, then the result'
complete -c omni -n "__fish_omni_using_subcommand resume" -s q -l quiet -d 'Show no progress'
complete -c omni -n "__fish_omni_using_subcommand resume" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c omni -n "__fish_omni_using_subcommand cancel" -s C -d 'The workspace that `last` refers to' -r -F
complete -c omni -n "__fish_omni_using_subcommand cancel" -l json -d 'Print the status object'
complete -c omni -n "__fish_omni_using_subcommand cancel" -s h -l help -d 'Print help'
complete -c omni -n "__fish_omni_using_subcommand steer" -s C -d 'The workspace that `last` refers to' -r -F
complete -c omni -n "__fish_omni_using_subcommand steer" -l json -d 'Print the status object'
complete -c omni -n "__fish_omni_using_subcommand steer" -s h -l help -d 'Print help'
complete -c omni -n "__fish_omni_using_subcommand diff" -s C -d 'The workspace, if it is not where the run was' -r -F
complete -c omni -n "__fish_omni_using_subcommand diff" -l json -d 'Print the result as JSON'
complete -c omni -n "__fish_omni_using_subcommand diff" -s h -l help -d 'Print help'
complete -c omni -n "__fish_omni_using_subcommand merge" -s C -d 'The workspace, if it is not where the run was' -r -F
complete -c omni -n "__fish_omni_using_subcommand merge" -l json -d 'Print the result as JSON'
complete -c omni -n "__fish_omni_using_subcommand merge" -l force -d 'Merge even if the run or its verify failed, or its commit is on this branch already'
complete -c omni -n "__fish_omni_using_subcommand merge" -s h -l help -d 'Print help'
complete -c omni -n "__fish_omni_using_subcommand undo" -s C -d 'The workspace, if it is not where the run was' -r -F
complete -c omni -n "__fish_omni_using_subcommand undo" -l json -d 'Print the result as JSON'
complete -c omni -n "__fish_omni_using_subcommand undo" -s h -l help -d 'Print help'
complete -c omni -n "__fish_omni_using_subcommand redo" -s C -d 'The workspace, if it is not where the run was' -r -F
complete -c omni -n "__fish_omni_using_subcommand redo" -l json -d 'Print the result as JSON'
complete -c omni -n "__fish_omni_using_subcommand redo" -s h -l help -d 'Print help'
complete -c omni -n "__fish_omni_using_subcommand publish" -l remote -d 'A remote\'s name or a URL [default: the branch\'s remote for pushing, or origin]' -r
complete -c omni -n "__fish_omni_using_subcommand publish" -l json -d 'Print the result as JSON'
complete -c omni -n "__fish_omni_using_subcommand publish" -s h -l help -d 'Print help'
complete -c omni -n "__fish_omni_using_subcommand init" -l model -d 'The model to write into it' -r
complete -c omni -n "__fish_omni_using_subcommand init" -s C -d 'Where to write it [default: the current folder]' -r -f -a "(__fish_complete_directories)"
complete -c omni -n "__fish_omni_using_subcommand init" -l json -d 'Print the result as JSON'
complete -c omni -n "__fish_omni_using_subcommand init" -s h -l help -d 'Print help'
complete -c omni -n "__fish_omni_using_subcommand check" -l team -d 'The team file [default: the nearest agents.yaml, else the built-in team]' -r -F
complete -c omni -n "__fish_omni_using_subcommand check" -l agent -d 'The agent or profile to run [default: the lead]' -r
complete -c omni -n "__fish_omni_using_subcommand check" -l model -d 'The team\'s default model [default: $OMNI_MODEL]' -r
complete -c omni -n "__fish_omni_using_subcommand check" -s C -d 'The workspace [default: the current folder]' -r -f -a "(__fish_complete_directories)"
complete -c omni -n "__fish_omni_using_subcommand check" -l json -d 'Print the result as JSON'
complete -c omni -n "__fish_omni_using_subcommand check" -s h -l help -d 'Print help'
complete -c omni -n "__fish_omni_using_subcommand trust" -l team -d 'The team file [default: the nearest agents.yaml]' -r -F
complete -c omni -n "__fish_omni_using_subcommand trust" -s C -d 'The workspace [default: the current folder]' -r -f -a "(__fish_complete_directories)"
complete -c omni -n "__fish_omni_using_subcommand trust" -l revoke -d 'Take the trust back'
complete -c omni -n "__fish_omni_using_subcommand trust" -l json -d 'Print the result as JSON'
complete -c omni -n "__fish_omni_using_subcommand trust" -s h -l help -d 'Print help'
complete -c omni -n "__fish_omni_using_subcommand serve" -l port -d 'The port; 0 picks a free one' -r
complete -c omni -n "__fish_omni_using_subcommand serve" -l team -d 'The team file [default: the nearest agents.yaml, else the built-in team]' -r -F
complete -c omni -n "__fish_omni_using_subcommand serve" -l agent -d 'The agent or profile to run [default: the lead]' -r
complete -c omni -n "__fish_omni_using_subcommand serve" -l model -d 'The team\'s default model [default: $OMNI_MODEL]' -r
complete -c omni -n "__fish_omni_using_subcommand serve" -s C -d 'The workspace [default: the current folder]' -r -f -a "(__fish_complete_directories)"
complete -c omni -n "__fish_omni_using_subcommand serve" -s j -l jobs -d 'How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]' -r
complete -c omni -n "__fish_omni_using_subcommand serve" -l approvals -d 'What to do when the policy asks [default: ask at a terminal, else pause]' -r -f -a "ask\t'Prompt at the terminal'
pause\t'Do all that can be done, then pause'
approve\t'Approve everything but commands without a sandbox'
deny\t'Deny everything'"
complete -c omni -n "__fish_omni_using_subcommand serve" -l budget -d 'Limit model_cost_usd, model_tokens, model_calls, tool_calls or subagent_runs for the whole family' -r
complete -c omni -n "__fish_omni_using_subcommand serve" -l timeout -d 'Stop after this much work, as in 90s, 10m or 2h; the run can be resumed' -r
complete -c omni -n "__fish_omni_using_subcommand serve" -l json -d 'Print the address, and a token that was made, as JSON'
complete -c omni -n "__fish_omni_using_subcommand serve" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c omni -n "__fish_omni_using_subcommand prune" -l older-than -d 'Remove runs that ended at least this long ago' -r
complete -c omni -n "__fish_omni_using_subcommand prune" -l dry-run -d 'Say what would go, and remove nothing'
complete -c omni -n "__fish_omni_using_subcommand prune" -l json -d 'Print the ids of the runs removed, and of those kept'
complete -c omni -n "__fish_omni_using_subcommand prune" -s h -l help -d 'Print help'
complete -c omni -n "__fish_omni_using_subcommand completions" -s h -l help -d 'Print help'
complete -c omni -n "__fish_omni_using_subcommand man" -s h -l help -d 'Print help'
