# Each problem is solved in every type, so that the examples of two types differ in their reasoning alone.
logic:
  - question: |-
      Of four loaves baked today, the two made with old yeast stayed flat and the two made with new yeast rose. A loaf rises exactly when its yeast is alive. What will a loaf made with the old yeast do?
      A. Rise
      B. Stay flat
      C. It cannot be told
    answer: B
    deductive: A loaf rises exactly when its yeast is alive. The loaves with old yeast did not rise, so that yeast is dead, and a loaf with dead yeast cannot rise.
    inductive: The first loaf with old yeast stayed flat, and so did the second, while both others rose. In every case so far old yeast has meant a flat loaf, so the next should be flat too.
    abductive: Suppose the old yeast were alive. Then its two loaves would have risen, and they did not. Dead yeast accounts for all four loaves, and it means another flat one.
    analogical: This is like a flat battery that has failed in two torches while a new one worked. It fails in a third torch as well. In the same way the old yeast will fail in another loaf.
    untyped: The two loaves with old yeast stayed flat. Another loaf with the same yeast will do the same.
  - question: |-
      Three parcels are weighed. The green one is heavier than the red one, and the red one is heavier than the white one. Which is heaviest?
      A. Green
      B. Red
      C. White
    answer: A
    deductive: Whatever is heavier than a thing is also heavier than all that is lighter than that thing. Green is heavier than red and red than white, so green is heavier than both.
    inductive: Try weights that fit. With green, red and white at 3, 2 and 1, green leads. At 9, 5 and 4 it leads again, and at 20, 19 and 2. Green comes first in every trial, so I take that as the rule.
    abductive: Suppose red is heaviest. That does not fit green being heavier. Suppose white is. That does not fit red being heavier. Only green as the heaviest accounts for both weighings.
    analogical: It is like a race in which one runner beats a second and the second beats a third, and the first is the winner. Green has the place of that first runner.
    untyped: From heavy to light the order is green, red, white.
  - question: |-
      A ferry sails on every third day. It sailed on Monday, Thursday and Sunday. When does it sail next?
      A. Monday
      B. Tuesday
      C. Wednesday
    answer: C
    deductive: By the rule, each sailing is three days after the last. The last was on Sunday, so the next must be on Wednesday.
    inductive: Two idle days lie between Monday and Thursday, and two between Thursday and Sunday. The pattern is two idle days each time, so Monday and Tuesday should be idle.
    abductive: Suppose it is Monday or Tuesday. The gap would be one day or two, which does not fit the timetable. Wednesday gives a gap of three, and fits.
    analogical: Counting 1, 4, 7 in threes leads to 10. The days work in the same way, with Monday as 1, and day 10 is a Wednesday.
    untyped: Three days after Sunday is Wednesday.
maths:
  - question: A row of 1 table seats 4 people, and each table joined to it adds 2 seats. How many people does a row of 9 tables seat?
    answer: "20"
    deductive: The first table gives 4 seats and every further one gives 2. There are 9 - 1 = 8 further tables, so the row seats 4 + 8 * 2 = 20.
    inductive: One table seats 4, two seat 6, three seat 8 and four seat 10. Each time that is twice the tables plus 2, so nine should seat 2 * 9 + 2 = 20.
    abductive: Suppose it seats 18. That is 14 added seats, or 7 further tables, which makes only 8. Suppose 20. That is 8 further tables, which makes 9 and fits.
    analogical: A taxi that costs 4 for the first mile and 2 for each further one costs 4 + 8 * 2 = 20 for 9 miles. The tables play the part of the miles.
    untyped: The 8 further tables add 16 seats. 4 + 16 = 20.
  - question: A pen and a notebook cost 14 together. The notebook costs 6 more than the pen. What does the pen cost?
    answer: "4"
    deductive: If the pen costs p, the notebook costs p + 6. Then 2p + 6 = 14, so 2p = 8 and p = 4.
    inductive: A pen at 1 gives a total of 8, at 2 a total of 10, and at 3 a total of 12. The total rises by 2 each time, so 14 should come at 4.
    abductive: Suppose the pen costs 5. The notebook would cost 11 and both 16, which is too much. Suppose 4. Then they cost 4 + 10 = 14, which fits.
    analogical: This is like cutting a rope of 14 metres so that one piece is 6 metres longer. There you set the 6 aside and halve the rest. The same method gives (14 - 6) / 2 = 4.
    untyped: Without the extra 6 they cost 8, and half of that is 4.
  - question: A tank holds 80 litres and loses half of its water each day. After how many days are 5 litres left?
    answer: "4"
    deductive: After n days the tank holds 80 / 2^n litres. That equals 5 when 2^n = 16, so n = 4.
    inductive: After one day there are 8 times 5 litres, after two 4 times, and after three 2 times. The multiple halves every time, so it should reach 1 on the fourth day.
    abductive: Suppose it takes 3 days. Doubling 5 three times gives 40, not 80. Suppose 4. Doubling four times gives 80, which is what the tank held.
    analogical: A knockout cup of 16 teams needs 4 rounds to leave one. The tank holds 16 lots of 5 litres, and each day works like a round.
    untyped: The water goes from 80 to 40, 20, 10 and 5 litres, which takes 4 days.
