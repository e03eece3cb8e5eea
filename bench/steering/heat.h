// The rule that the other models in this folder steer.
cadef
{
  dimension 2;
  radius 1;
  state (float t);
  neighbor cross[4] ([0,-1]North, [-1,0]West, [1,0]East, [0,1]South);
  parameter (alpha 0.2);
}

init { update(cell_t, uniform()); }

{
  update(cell_t, cell_t + alpha * (North_t + West_t + East_t + South_t - 4 * cell_t));
}
