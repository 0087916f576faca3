// The turns that are running in this session, for the phone module.

export type Turn = { id: string; startedAt: number }

/** Stands for the session's own agent, where a subagent has its id. */
export const MAIN = 'main'

/** Each running turn, by its agent. */
export const turns = new Map<string, Turn>()

let latestStart = 0

export function turnStarted(turn: Turn, agent = MAIN): void {
  turns.set(agent, turn)
  if (agent === MAIN) latestStart = turn.startedAt
}

export function turnEnded(id: string, agent = MAIN): void {
  if (turns.get(agent)?.id === id) turns.delete(agent)
}

/** Whether the session's own agent has begun a turn since then. */
export function hasStartedTurnSince(time: number): boolean {
  return latestStart >= time
}

export function forgetLatestTurn(): void {
  latestStart = 0
}
