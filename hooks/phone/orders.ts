// Carries out what the watch orders for this session: declining a dialog, and stopping a turn.
//
// An order can only refuse. Each tool call is passed on exactly as it came, and its result is either the host's own or
// a refusal with one of the fixed texts below. No text of the order file reaches the model.
import type { EngineInterface, ToolCallInput } from 'claude-code'

import { sessionFile } from '../presence'
import { forgetLatestTurn, MAIN, turns } from './turns'

const DECLINED = "afkswitch declined this dialog from the human's phone"
const ANSWERED = `${DECLINED}, because the human answered there. Run \`afkswitch msg wait --timeout 0\` in the foreground to read their answers.`
const SKIPPED =
  `${DECLINED}: the human chose to skip this step. Do not retry it or work around it. ` +
  'Put it off, name it on a line that starts with `Put off:`, and go on with the rest of your work.'
const STOPPED = 'afkswitch ended this call, because the human said stop from their phone. Start nothing new.'
// A command that does not end in this time is left to the end of the turn, which moves it to the background.
const COMMAND_EXIT_MS = 3000

type Refusal = { deny: string }
type Orders = { decline?: { call?: unknown; reason?: unknown }[]; stop_at?: unknown }

/** A tool call that has no result yet. */
type PendingCall = {
  // The id of the subagent that made it, or MAIN.
  agent: string
  isAllowed: boolean
  refusal: PromiseWithResolve<Refusal>
  ended: PromiseWithResolve<void>
}
type PromiseWithResolve<T> = { promise: Promise<T>; resolve: (value: T) => void }

const calls = new Map<string, PendingCall>()
let lastStopAt: number | undefined
// This is pending from a stop's first refusal until its turn has been ended.
let stopping: Promise<void> | undefined

function promiseWithResolve<T>(): PromiseWithResolve<T> {
  let resolve: (value: T) => void = () => undefined
  const promise = new Promise<T>(settle => (resolve = settle))
  return { promise, resolve }
}

/** Waits for a call, from before its dialog until its result. A refusal closes the dialog. */
export async function whileCalled<Result>(e: ToolCallInput, result: () => Promise<Result>): Promise<Result | Refusal> {
  const call: PendingCall = { agent: e.agentId ?? MAIN, isAllowed: false, refusal: promiseWithResolve(), ended: promiseWithResolve() }
  calls.set(e.tool_use_id, call)
  try {
    const fromHost = result()
    // A running call is refused in `whileRunning`, where the host waits for its command to end.
    return await Promise.race([fromHost, call.refusal.promise.then<Result | Refusal>(refusal => (call.isAllowed ? fromHost : refusal))])
  } finally {
    calls.delete(e.tool_use_id)
    call.ended.resolve()
    // The model must not get to its next request before a stop has ended the turn.
    if (call.agent === MAIN) await stopping
  }
}

/** Waits for a call that has been allowed. Only a stop refuses it now, which ends its command. */
export function whileRunning<Result>(e: ToolCallInput, result: () => Promise<Result>): Promise<Result | Refusal> {
  const call = calls.get(e.tool_use_id)
  if (call === undefined) return result()
  call.isAllowed = true
  return Promise.race([result(), call.refusal.promise])
}

export async function followOrders($: EngineInterface): Promise<void> {
  if (calls.size === 0 && turns.size === 0) return
  const orders = JSON.parse(await $.fs.read(await sessionFile($, 'orders')).catch(() => '{}')) as Orders
  for (const { call: id, reason } of orders.decline ?? []) {
    const call = typeof id === 'string' ? calls.get(id) : undefined
    if (call === undefined || call.isAllowed) continue
    if (reason === 'answered') call.refusal.resolve({ deny: ANSWERED })
    if (reason === 'skipped') call.refusal.resolve({ deny: SKIPPED })
  }
  if (typeof orders.stop_at === 'number' && orders.stop_at !== lastStopAt) {
    lastStopAt = orders.stop_at
    stopping = stop($, orders.stop_at).catch(() => undefined)
  }
}

async function stop($: EngineInterface, stopAt: number): Promise<void> {
  const beganBefore = (agent: string) => (turns.get(agent)?.startedAt ?? Infinity) < stopAt
  const turn = beganBefore(MAIN) ? turns.get(MAIN) : undefined
  // The commands are ended first, because the end of a turn would only move them to the background.
  const stopped = [...calls.values()].filter(call => beganBefore(call.agent))
  for (const call of stopped) call.refusal.resolve({ deny: STOPPED })
  if (turn === undefined) return
  await Promise.race([Promise.all(stopped.map(call => call.ended.promise)), $.clock.sleep(COMMAND_EXIT_MS)])
  await $.turn.abort({ turnId: turn.id })
  $.ui.log('You said stop from your phone, so afkswitch ended this turn.')
  // The wake for the stop may have gone to the turn that was ended.
  forgetLatestTurn()
}
